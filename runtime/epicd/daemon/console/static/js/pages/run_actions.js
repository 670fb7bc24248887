// The buttons that act on a whole run.

import { action } from "../ui/components.js";

const ACTIONS = {
  retry: {
    label: "Retry",
    question: "Go on from the step that went wrong? No call that succeeded is repeated.",
    applies: (run) => ["failed", "expired"].includes(run.state) && !run.parent && !run.job && !run.pruned_at,
  },
  undo: {
    label: "Undo now",
    question: "Make this run's outstanding undos now, newest first?",
    applies: (run) => run.undos.some((one) => ["outstanding", "failed"].includes(one.state)),
  },
  cancel: {
    label: "Cancel the run",
    kind: "danger",
    question: "Cancel this run? A call that it has already sent is not undone.",
    applies: (run) => !run.ended_at,
  },
};

export const possibleActions = (run) => Object.keys(ACTIONS).filter((verb) => ACTIONS[verb].applies(run));

export const runActions = (verbs, act) =>
  verbs.map((verb) => {
    const { label, kind, question } = ACTIONS[verb];
    return action(label, async () => confirm(question) && act(verb), kind);
  });
