/** The command line is wrong. The CLI prints the message and exits with 2. */
export class CommandLineError extends Error {}
