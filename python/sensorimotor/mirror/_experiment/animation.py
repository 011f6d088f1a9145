"""An animation of the simulated arm next to the BMUs of STSp and F5."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from sensorimotor.icub import Simulator
from sensorimotor.mirror._experiment.rendering import IMAGE_SIZE_PX, render_arm
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.figures import draw_hit_map
from sensorimotor.mirror.measures import count_motor_hits, count_stsp_hits
from sensorimotor.mirror.postures import GRASPS
from sensorimotor.mirror.system import MirrorSystem

_FRAME_DURATION_MS = 250  # 16 steps in 4 seconds
_PALETTE_SIZE = 128


def render_animation(system: MirrorSystem, data: GraspData) -> bytes:
    """Return a GIF of the first movement of each grasp, from the last view of simulated `data`."""
    figure = Figure(figsize=(9.6, 3.7), dpi=90, layout="constrained")
    canvas: Any = FigureCanvasAgg(figure)
    scene_axes, stsp_axes, f5_axes = figure.subplots(1, 3)
    stsp_shape, f5_shape = system.stsp_.shape_, system.f5_.shape_
    stsp_hits, f5_hits = count_stsp_hits(system, data), count_motor_hits(system, data)
    draw_hit_map(stsp_axes, stsp_hits.sum(axis=1), stsp_shape, data.kinds, "STSp")
    draw_hit_map(f5_axes, f5_hits.sum(axis=1), f5_shape, [], "F5")
    image = scene_axes.imshow(np.zeros((IMAGE_SIZE_PX, IMAGE_SIZE_PX, 3), np.uint8), animated=True)
    scene_axes.set_axis_off()
    title = scene_axes.set_title("grasp", fontsize="medium", animated=True)
    markers = _create_bmu_markers(stsp_axes, f5_axes)
    # Draw the static artists once, and blit the animated ones over them.
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    view = len(data.views) - 1
    view_deg = float(data.views[view])
    frames = []
    for grasp in data.kinds:
        index = data.grasps.tolist().index(grasp)
        motor, visual = data.motor[index], data.visual[index][view]
        robot = Simulator()
        bmu_coordinates = [
            np.unravel_index(system.perceive(visual, view), stsp_shape),
            np.unravel_index(system.execute(motor), f5_shape),
            np.unravel_index(system.observe(visual, view), f5_shape),
        ]
        title.set_text(f"{grasp} grasp, view {data.views[view]}")
        for step, angles_deg in enumerate(motor):
            robot.arm.move_to(angles_deg)
            image.set_data(render_arm(robot, GRASPS[grasp].solid, view_deg, field_width_m=0.5))
            for marker, (rows, cols) in zip(markers, bmu_coordinates, strict=True):
                marker.set_data([cols[step]], [rows[step]])
            canvas.restore_region(background)
            for artist in image, title, *markers:
                figure.draw_artist(artist)
            frames.append(Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]))
    return _encode_gif(frames)


def _create_bmu_markers(stsp_axes: Axes, f5_axes: Axes) -> list[Line2D]:
    """Return markers for STSp's BMU, F5's motor BMU and F5's visual BMU."""
    style: dict[str, Any] = {
        "color": "black",
        "fillstyle": "none",
        "markeredgewidth": 2.5,
        "animated": True,
    }
    markers = [
        *stsp_axes.plot([], "o", markersize=14, **style),
        *f5_axes.plot([], "s", markersize=22, label="from movement", **style),
        *f5_axes.plot([], "o", markersize=15, label="from vision", **style),
    ]
    f5_axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, markerscale=0.5
    )
    return markers


def _encode_gif(frames: list[Image.Image]) -> bytes:
    # A shared palette lets the encoder store only the pixels that change between frames.
    palette = frames[-1].quantize(_PALETTE_SIZE)
    indexed = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    buffer = io.BytesIO()
    indexed[0].save(
        buffer, "GIF", save_all=True, append_images=indexed[1:], duration=_FRAME_DURATION_MS, loop=0
    )
    return buffer.getvalue()
