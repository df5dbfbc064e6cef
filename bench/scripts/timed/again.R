# Run a script once for each line of tab-separated arguments, so that a search pays for its imports once.
script <- commandArgs(TRUE)[1]
suppressMessages(library(commandArgs(TRUE)[2], character.only = TRUE))
input <- file("stdin", "r")
cat("ready\n")
while (length(line <- readLines(input, 1))) {
  source(script, local = list2env(list(commandArgs = function(...) strsplit(line, "\t")[[1]])))
  cat("ready\n")
}
