# For each file name on standard input: read a job, fit it, write the coefficients back, print the seconds.
suppressMessages(library(glmnet))
input <- file("stdin", "r")
cat("ready\n")
while (length(name <- readLines(input, 1))) {
  job <- file(name, "rb")
  take <- function(count) readBin(job, "double", count)
  sizes <- as.list(setNames(take(9), c("n", "p", "L", "B", "labels", "checked", "tol", "gram", "responses")))
  X <- matrix(take(sizes$n * sizes$p), sizes$n)
  y <- take(sizes$n)
  lambda <- take(sizes$L)
  draws <- matrix(take(sizes$n * sizes$B), sizes$n)  # row numbers, or new responses
  folds <- take(sizes$labels) + 1
  close(job)

  form <- if (sizes$gram) "covariance" else "naive"
  limits <- list(thresh = sizes$tol, maxit = 1e8)
  arguments <- c(list(lambda = lambda, type.gaussian = form), if (packageVersion("glmnet") >= "5.0") list(control = limits) else limits)
  fit <- function(X, y, folds) {
    path <- function(...) glmnet(X, y, ...)
    tuned <- function(...) suppressWarnings(cv.glmnet(X, y, foldid = as.integer(factor(folds)), ...))$glmnet.fit
    do.call(if (sizes$labels) tuned else path, arguments)$beta
  }
  resample <- function(b) if (sizes$responses) fit(X, draws[, b]) else fit(X[draws[, b], ], y[draws[, b]], folds[draws[, b]])
  start <- Sys.time()
  fits <- if (sizes$B) lapply(seq_len(sizes$B), resample) else list(fit(X, y, folds))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(unlist(lapply(head(fits, sizes$checked), function(beta) as.vector(as.matrix(beta)))), name)
  cat(seconds, "\n")
}
