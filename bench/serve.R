# What the two glmnet scripts share: the exchange with rscript.py, and glmnet's limits.
suppressMessages(library(glmnet))
recent <- packageVersion("glmnet") >= "5.0"

limits <- function(tol) {
  given <- list(thresh = tol, maxit = 1e8)
  if (recent) list(control = given) else given
}

# For each file name on standard input: read a job, fit it, write the numbers back, print the seconds.
# `read` takes the job's numbers in turn, and gives the function to time. `flatten` takes its result.
serve <- function(read, flatten) {
  input <- file("stdin", "r")
  cat("ready\n")
  while (length(name <- readLines(input, 1))) {
    job <- file(name, "rb")
    fit <- read(function(count) readBin(job, "double", count))
    close(job)
    start <- Sys.time()
    result <- suppressWarnings(fit())
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    writeBin(unlist(flatten(result), use.names = FALSE), name)
    cat(seconds, "\n")
  }
}

# A path that stopped early keeps its last fit, and is judged on that.
whole_path <- function(table, L) as.vector(as.matrix(table)[, pmin(seq_len(L), ncol(table))])
