/** The steps of a survey, in order. */

import type { Overview } from "../api/types";
import type { Screen } from "../state/route";

export interface Step {
  screen: Screen;
  name: string;
  action: string;
  description: string;
  isDone: (overview: Overview) => boolean;
}

export const STEPS: Step[] = [
  {
    screen: "mark",
    name: "Mark",
    action: "Mark a sound",
    description:
      "Listen, and draw a box around the sound that you want to count. One is enough to start.",
    isDone: ({ classes }) => classes.length > 0,
  },
  {
    screen: "find",
    name: "Find",
    action: "Find more examples",
    description:
      "Search for more like your box or like a description, or see what kinds of sound there are.",
    isDone: ({ page_counts }) => page_counts.search > 0,
  },
  {
    screen: "review",
    name: "Review",
    action: "Review doubtful cases",
    description: "Accept or reject what the recognizer is least sure of. It learns from each page.",
    isDone: ({ page_counts }) => page_counts.review > 0,
  },
  {
    screen: "detect",
    name: "Detect",
    action: "Detect in all recordings",
    description: "Search every recording in the background. You can stop, and resume later.",
    isDone: ({ has_results }) => has_results,
  },
  {
    screen: "check",
    name: "Check",
    action: "Check a sample",
    description:
      "Judge a random sample to learn how many detections are right, and pick a threshold.",
    isDone: ({ page_counts }) => page_counts.sample > 0,
  },
  {
    screen: "export",
    name: "Export",
    action: "Export the results",
    description: "Take away the tables, the activity plot and the recognizer.",
    isDone: () => false,
  },
];
