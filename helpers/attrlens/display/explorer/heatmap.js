/** Paint a square grid of levels. They are smoothed first and coloured after, so no cell shows. */
function paintHeatmap(canvas, levels, palette) {
  const side = Math.sqrt(levels.length);
  const grey = new ImageData(side, side);
  levels.forEach((level, cell) => grey.data.set([level, level, level, 255], 4 * cell));
  const small = Object.assign(document.createElement("canvas"), { width: side, height: side });
  small.getContext("2d").putImageData(grey, 0, 0);

  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(small, 0, 0, canvas.width, canvas.height);
  const pixels = context.getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < pixels.data.length; at += 4) pixels.data.set(palette[pixels.data[at]], at);
  context.putImageData(pixels, 0, 0);
}
