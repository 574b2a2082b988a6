// The part of the map that is on screen. Map units run north; pixels run down.

const MOST_PIXELS_A_UNIT = 4;

class View {
  constructor(whole) {
    Object.assign(this, { whole, width: 1, height: 1, x: 0, y: 0, scale: 1 });
  }

  copy() {
    return Object.assign(new View(this.whole), this);
  }

  screenX(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  screenY(y) {
    return (this.y - y) * this.scale + this.height / 2;
  }

  shows(x, y, margin) {
    return (
      Math.abs(x - this.x) * this.scale <= this.width / 2 + margin &&
      Math.abs(y - this.y) * this.scale <= this.height / 2 + margin
    );
  }

  scaleFor([west, south, east, north]) {
    const scale = Math.min(this.width / (east - west), this.height / (north - south));
    return Math.min(scale, MOST_PIXELS_A_UNIT);
  }

  fit(box) {
    this.scale = this.scaleFor(box);
    this.centre((box[0] + box[2]) / 2, (box[1] + box[3]) / 2);
  }

  // The centre stays over the map, so that it cannot be lost.
  centre(x, y) {
    const [west, south, east, north] = this.whole;
    this.x = Math.min(Math.max(x, west), east);
    this.y = Math.min(Math.max(y, south), north);
  }

  pan(right, down) {
    this.centre(this.x - right / this.scale, this.y + down / this.scale);
  }

  // What lies under the given pixel stays there.
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const least = this.scaleFor(this.whole) / 2;
    const scale = Math.min(Math.max(this.scale * factor, least), MOST_PIXELS_A_UNIT);
    const shift = 1 / this.scale - 1 / scale;
    this.scale = scale;
    this.centre(this.x + (left - this.width / 2) * shift, this.y - (top - this.height / 2) * shift);
  }
}
