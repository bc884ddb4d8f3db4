"""From a study to the files that its jobs read and write, without torch or the network."""
