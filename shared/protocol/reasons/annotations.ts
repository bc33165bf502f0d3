import type { ReasonCatalog } from "./catalog";

/** The diagnostics that an annotation of any feature can get. */
export const ANNOTATION_REASONS = {
  title: "Any annotation",
  findings: {},
  diagnostics: {
    UnknownAnnotation: {
      meaning: "The key is misspelled, or is in one of Undrift's domains and is not known. Nothing reads it.",
      remedy: "Correct the key. The editor has a quick fix if only one known key is near it.",
    },
    UnquotedValue: {
      meaning: "The value is a boolean or a number, and the API server accepts only text in an annotation.",
      remedy: "Put the value in quotes.",
    },
    NotTrue: {
      meaning: 'The value is neither `"true"` nor a way to say false, so the setting stays off.',
      remedy: 'Write `"true"`.',
    },
    GlobAsPattern: {
      meaning:
        "An entry such as `team-*` is read as a regular expression, in which `*` repeats one character.",
      remedy: "Write `team-.*`.",
    },
    NeverMatches: {
      meaning: "An entry of a list has a capital, a space, a slash or the like, which no name can have.",
      remedy: "Write names alone, with commas between them.",
    },
    NeverRead: {
      meaning: "The annotation is on a kind of object, or at a level, where nothing reads it.",
      remedy: "Move it to the place that the message names.",
    },
    MisplacedAnnotation: {
      meaning:
        "The key is written as a label, or under a Helm value that probably puts it on the wrong object.",
      remedy: "Move it to the place that the message names.",
    },
    NoEffect: {
      meaning:
        "The annotation can be read, but leads to no mirror, restart or eviction. It is a hint if an overlay or a flag of the agent may supply what is missing.",
      remedy: "Add what the message names, or remove the annotation.",
    },
  },
} as const satisfies ReasonCatalog;
