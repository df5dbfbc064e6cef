# Least squares: a path, its cross-validation, or a bootstrap of either.
source("serve.R")

read <- function(take) {
  fields <- c("n", "p", "L", "B", "labels", "weights", "checked", "tol", "gram", "responses", "positive", "alpha")
  sizes <<- as.list(setNames(take(length(fields)), fields))
  X <- matrix(take(sizes$n * sizes$p), sizes$n)
  y <- take(sizes$n)
  lambda <- take(sizes$L)
  draws <- matrix(take(sizes$n * sizes$B), sizes$n)  # row numbers, or new responses
  folds <- take(sizes$labels) + 1

  arguments <- c(list(lambda = lambda, alpha = sizes$alpha), limits(sizes$tol))
  arguments$type.gaussian <- if (sizes$gram) "covariance" else "naive"
  if (sizes$weights) arguments$weights <- take(sizes$weights)
  if (sizes$positive) arguments$lower.limits <- 0
  fit <- function(X, y, folds) {
    path <- function(...) glmnet(X, y, ...)
    tuned <- function(...) cv.glmnet(X, y, foldid = as.integer(factor(folds)), ...)$glmnet.fit
    do.call(if (sizes$labels) tuned else path, arguments)$beta
  }
  resample <- function(b) if (sizes$responses) fit(X, draws[, b]) else fit(X[draws[, b], ], y[draws[, b]], folds[draws[, b]])
  function() if (sizes$B) lapply(seq_len(sizes$B), resample) else list(fit(X, y, folds))
}

serve(read, function(fits) lapply(head(fits, sizes$checked), whole_path, sizes$L))
