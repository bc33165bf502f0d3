import { parseAllDocuments } from "yaml";
import { type Profile, ProfileError, parseProfiles } from "./profile";

/** Reads the text of a profile file. A `ProfileError` says where it is wrong. */
export function parseProfileText(text: string): Profile[] {
  // YAML counts a lone carriage return as a line ending, and the parser does not.
  const documents = [...parseAllDocuments(text.replace(/\r(?!\n)/g, "\n"), { merge: true })].map(
    (document) => {
      const [error] = document.errors;
      if (error) throw new ProfileError(error.message.split("\n", 1)[0]?.replace(/:$/, ""));
      return document.toJS() ?? [];
    },
  );
  return parseProfiles(documents.length === 1 ? documents[0] : documents.flat());
}
