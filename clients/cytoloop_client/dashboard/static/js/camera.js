// Which part of the frame is on screen. Frame coordinates put (0, 0) at the centre of the
// top-left pixel; screen coordinates are CSS pixels in the canvas.

const MAX_SCALE = 32;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  screen = { width: 1, height: 1 };
  frame = { width: 1, height: 1 };
  zoom = 1; // 1 fits the whole frame
  #centre = { x: 0.5, y: 0.5 }; // as a share of the frame

  get #fit() {
    return Math.min(this.screen.width / this.frame.width, this.screen.height / this.frame.height);
  }

  get scale() {
    return this.#fit * this.zoom;
  }

  /** Where the frame's point (0, 0) is on the screen. */
  get origin() {
    const { scale, screen, frame } = this;
    return {
      x: screen.width / 2 - (this.#centre.x * frame.width - 0.5) * scale,
      y: screen.height / 2 - (this.#centre.y * frame.height - 0.5) * scale,
    };
  }

  get middle() {
    return { x: this.screen.width / 2, y: this.screen.height / 2 };
  }

  toScreen({ x, y }) {
    const { origin, scale } = this;
    return { x: origin.x + x * scale, y: origin.y + y * scale };
  }

  toFrame({ x, y }) {
    const { origin, scale } = this;
    return { x: (x - origin.x) / scale, y: (y - origin.y) / scale };
  }

  /** The nearest point that lies in the frame. */
  inside({ x, y }) {
    return { x: clamp(x, 0, this.frame.width - 1), y: clamp(y, 0, this.frame.height - 1) };
  }

  pan(dx, dy) {
    const along = (centre, distance, side) => {
      const length = this.frame[side] * this.scale;
      const half = Math.min(this.screen[side] / length, 1) / 2;
      return clamp(centre - distance / length, half, 1 - half);
    };
    this.#centre = {
      x: along(this.#centre.x, dx, "width"),
      y: along(this.#centre.y, dy, "height"),
    };
  }

  /** Zoom, keeping still whatever is at a point of the screen. */
  zoomBy(factor, at = this.middle) {
    const held = this.toFrame(at);
    this.zoom = clamp(this.zoom * factor, 1, Math.max(MAX_SCALE / this.#fit, 1));
    const moved = this.toScreen(held);
    this.pan(at.x - moved.x, at.y - moved.y);
  }

  /** Centre a point of the frame if it is out of sight. */
  reveal(point) {
    const { x, y } = this.toScreen(point);
    if (x < 0 || y < 0 || x > this.screen.width || y > this.screen.height) {
      this.pan(this.middle.x - x, this.middle.y - y);
    }
  }
}
