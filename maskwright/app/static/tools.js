// The toolbar above the canvas, and the zoom and look below it.

import { element, onClicks } from "./page.js";
import { BACKGROUND_COLOUR, LOOKS } from "./scene.js";

const TOOLS = ["object", "background", "box", "eraser", "select", "pan"];

export class Tools {
  #hasPicked = false;

  constructor(stage, onChange) {
    Object.assign(this, { stage, onChange });
    onClicks({
      ...Object.fromEntries(TOOLS.map((tool) => [`tool-${tool}`, () => this.set({ tool })])),
      exact: () => this.set({ exact: !stage.exact, tool: stage.tool === "background" ? "background" : "object" }),
      "zoom-in": () => stage.viewport.zoom(1.5),
      "zoom-out": () => stage.viewport.zoom(1 / 1.5),
      "zoom-fit": () => stage.viewport.fit(),
      look: () => this.setLook(LOOKS[(LOOKS.indexOf(stage.scene.look) + 1) % LOOKS.length]),
    });
    element("size").oninput = () => this.resizeBrush(1);
    element("tool-background").firstChild.style.background = BACKGROUND_COLOUR;
    this.setLook(LOOKS[0]);
  }

  /** Change some of the stage's settings. */
  set(settings) {
    Object.assign(this.stage, settings);
    this.onChange();
  }

  /** Mark this class next, with the box if that is the tool, and else with the brush. */
  pickClass(number) {
    this.#hasPicked = true;
    this.set({ number, tool: this.stage.tool === "box" ? "box" : "object" });
  }

  /** Until the user picks a class, the brush takes one that the photo shows, so a click mends. */
  follow(objects) {
    if (this.#hasPicked || objects.some(({ number }) => number === this.stage.number)) return;
    this.stage.number = objects[0]?.number ?? this.stage.number;
  }

  resizeBrush(factor) {
    const slider = element("size");
    slider.value = (factor > 1 ? Math.ceil : Math.floor)(Number(slider.value) * factor);
    this.set({ size: Number(slider.value) });
  }

  setLook(look) {
    element("look").lastChild.textContent = this.stage.scene.look = look;
    this.stage.draw();
  }

  render() {
    const { stage } = this;
    for (const tool of TOOLS) element(`tool-${tool}`).ariaPressed = stage.tool === tool;
    element("exact").ariaPressed = stage.exact;
    element("tool-object").firstChild.style.background = stage.scene.colourOf({ number: stage.number });
    stage.showTool();
  }
}
