"""What a manuscript gets: documents and their renderers, labels, references, the methods, and the saving of folders."""
