"""Train a Kohonen map on unlabeled handwritten digits, and measure how well it separates classes.

Writes `digits.png`, the figure in the README, to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from sensorimotor import SOM
from sensorimotor.maps import plots

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
som = SOM((14, 14), topology="hexagonal").fit(X_train)

# Label each unit by its nearest training samples, and each test sample by its best matching unit.
unit_labels = KNeighborsClassifier(3).fit(X_train, y_train).predict(som.weights_)
accuracy = np.mean(unit_labels[som.predict(X_test)] == y_test)
print(f"Test accuracy of the BMU labels: {accuracy:.0%}")
print(f"Quantization error: {som.quantization_error(X_test):.1f}")
print(f"Topographic error: {som.topographic_error(X_test):.2f}")

figure, axes = plt.subplots(1, 3, figsize=(11, 3.3), layout="constrained")
codebook_axes, label_axes, u_matrix_axes = axes
plots.plot_labels(som, X, y, label_axes).set_title("Class labels by BMU")
plots.plot_u_matrix(som, u_matrix_axes).set_title("U-matrix")
for (row, col), weights in zip(som.unit_positions_, som.weights_, strict=True):
    extent = (col - 0.43, col + 0.43, row + 0.43, row - 0.43)
    codebook_axes.imshow(weights.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16, extent=extent)
codebook_axes.set(xlim=label_axes.get_xlim(), ylim=label_axes.get_ylim(), title="Codebook")
codebook_axes.set_axis_off()
figure.savefig("digits.png", dpi=90)
