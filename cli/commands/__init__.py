"""One module for each command or group. Each imports what it needs when it runs, to keep --help quick."""
