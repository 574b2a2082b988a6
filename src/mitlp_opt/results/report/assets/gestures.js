// Mouse, touch and keys, turned into moves of the view.

const CLICK_SLACK = 5; // pixels that a pointer may slip and still click
const KEY_PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEY_ZOOMS = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 };

function watchGestures(canvas, view, { moved, zoomed, clicked, hovered }) {
  const pointers = new Map();
  let travelled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  });
  canvas.addEventListener("pointermove", ({ pointerId, pointerType, offsetX: x, offsetY: y }) => {
    if (!pointers.has(pointerId)) return hovered(x, y);
    const [oldX, oldY] = pointers.get(pointerId);
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    pointers.set(pointerId, [x, y]);
    travelled += Math.hypot(x - oldX, y - oldY);
    if (other) {
      const apart = (left, top) => Math.max(Math.hypot(left - other[0], top - other[1]), 1);
      view.zoom(apart(x, y) / apart(oldX, oldY), ...other);
      view.pan((x - oldX) / 2, (y - oldY) / 2);
    } else if (pointerType === "touch") {
      return; // one finger scrolls the page
    } else {
      view.pan(x - oldX, y - oldY);
    }
    moved();
  });
  canvas.addEventListener("pointerup", ({ pointerId, offsetX, offsetY }) => {
    if (pointers.delete(pointerId) && travelled < CLICK_SLACK) clicked(offsetX, offsetY);
  });
  canvas.addEventListener("pointercancel", ({ pointerId }) => pointers.delete(pointerId));
  // A finger leaves as it lifts, and its reading must stay.
  canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || hovered(-Infinity, -Infinity));
  const keepTwoFingers = (event) => event.touches.length > 1 && event.cancelable && event.preventDefault();
  for (const name of ["touchstart", "touchmove"]) canvas.addEventListener(name, keepTwoFingers, { passive: false });

  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    view.zoom(Math.exp(-pixels / 350), event.offsetX, event.offsetY);
    moved();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in KEY_PANS) view.pan(...KEY_PANS[event.key].map((step) => 80 * step));
    else if (event.key in KEY_ZOOMS) zoomed(KEY_ZOOMS[event.key]);
    else return;
    event.preventDefault();
    moved();
  });
}
