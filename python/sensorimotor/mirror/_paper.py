"""Published reference values, which the reports compare results with."""

CITATION = (
    "Pospíchal, Farkaš, Pecháč and Malinovská, “Modeling Self-organized Emergence of Perspective "
    "In/variant Mirror Neurons in a Robotic System”"
)

# From the paper's text. The keys are those of results.json.
PAPER_UNIT_COUNTS = {"mirror_units": 88, "invariant_units": 28, "f5_units": 144}

# From Caggiano et al. (2011), as cited by the paper.
MONKEY_MIRROR_FRACTION = 0.52
MONKEY_INVARIANT_FRACTION = 0.26
