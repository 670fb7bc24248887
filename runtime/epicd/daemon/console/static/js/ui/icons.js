import { s } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PATHS = {
  approvals: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  runs: `${RING}M10 8.5v7l5.5-3.5z`,
  undos: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  audit: "M6 3h9l4 4v14H6zM9.5 11h6M9.5 15h6",
  dashboards: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  health: "M3 12h4l3-7 4 14 3-7h4",
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  good: `${RING}M8 12.5l3 3 5-6.5`,
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  warn: "M12 4l9 16H3zM12 10v4.5M12 17.3v.2",
  info: `${RING}M12 11v5.5M12 7.7v.2`,
  back: "M14 6l-6 6 6 6",
  save: "M12 4v11M8 11l4 4 4-4M5 20h14",
};

export const icon = (name) =>
  s("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, s("path", { d: PATHS[name] }));
