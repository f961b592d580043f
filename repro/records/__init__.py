"""Records on disk: folders, packs and saved images. docs/record-format.md is the specification."""
