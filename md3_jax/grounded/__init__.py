"""The default agent. It grounds the words of an answer in the spans of each document."""
