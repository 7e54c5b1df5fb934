// Draws each figure from the JSON that it holds, and wires its export buttons.

async function drawPlot(figure, spec) {
  const drawing = figure.querySelector(".drawing");
  const config = { responsive: true, displayModeBar: false, showTips: false };
  await Plotly.newPlot(drawing, spec.data, spec.layout, config);
  return async () => {
    const url = await Plotly.toImage(drawing, { format: "svg", width: null, height: null });
    return decodeURIComponent(url.slice(url.indexOf(",") + 1));
  };
}

async function toPng(svg) {
  const image = new Image();
  image.src = URL.createObjectURL(svg);
  await image.decode();
  const canvas = new OffscreenCanvas(2 * image.width, 2 * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

async function draw(figure) {
  const spec = JSON.parse(figure.querySelector("script").textContent);
  const toSvg = await (figure.matches(".map") ? drawMap : drawPlot)(figure, spec);
  for (const button of figure.querySelectorAll("[data-export]")) {
    button.onclick = async () => {
      const format = button.dataset.export;
      const svg = new Blob([await toSvg()], { type: "image/svg+xml" });
      const link = document.createElement("a");
      link.href = URL.createObjectURL(format === "svg" ? svg : await toPng(svg));
      link.download = `${figure.querySelector("h3").textContent}.${format}`;
      link.click();
    };
  }
}

async function drawAll() {
  for (const figure of document.querySelectorAll("figure")) {
    await draw(figure).catch(reportError); // one that fails does not hold up the rest
    await new Promise((resume) => setTimeout(resume)); // so that the page can be read meanwhile
  }
  document.body.dataset.ready = "true";
}

drawAll();
