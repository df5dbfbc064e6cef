# For each file name on standard input: read a job, fit it, write the coefficients back, print the seconds.
suppressMessages(library(glmnet))
input <- file("stdin", "r")
cat("ready\n")
while (length(name <- readLines(input, 1))) {
  job <- file(name, "rb")
  take <- function(count) readBin(job, "double", count)
  sizes <- as.list(setNames(take(8), c("n", "p", "L", "B", "labels", "checked", "tol", "gram")))
  X <- matrix(take(sizes$n * sizes$p), sizes$n)
  y <- take(sizes$n)
  lambda <- take(sizes$L)
  rows <- matrix(take(sizes$n * sizes$B) + 1, sizes$n)
  folds <- take(sizes$labels) + 1
  close(job)

  form <- if (sizes$gram) "covariance" else "naive"
  fit <- if (packageVersion("glmnet") >= "5.0") {
    function(X, y) glmnet(X, y, lambda = lambda, type.gaussian = form, control = list(thresh = sizes$tol, maxit = 1e8))
  } else {
    function(X, y) glmnet(X, y, lambda = lambda, type.gaussian = form, thresh = sizes$tol, maxit = 1e8)
  }
  if (sizes$labels) {
    fit <- function(X, y) suppressWarnings(cv.glmnet(X, y, lambda = lambda, foldid = folds, type.gaussian = form))$glmnet.fit
  }
  start <- Sys.time()
  fits <- if (sizes$B) lapply(seq_len(sizes$B), function(b) fit(X[rows[, b], ], y[rows[, b]])$beta) else list(fit(X, y)$beta)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(unlist(lapply(head(fits, sizes$checked), function(beta) as.vector(as.matrix(beta)))), name)
  cat(seconds, "\n")
}
