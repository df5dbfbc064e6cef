# As glmnet.R, for a path in any family on a dense or sparse X. It writes the intercepts with the coefficients.
suppressMessages(library(glmnet))
input <- file("stdin", "r")
cat("ready\n")
while (length(name <- readLines(input, 1))) {
  job <- file(name, "rb")
  take <- function(count) readBin(job, "double", count)
  sizes <- as.list(setNames(take(8), c("n", "p", "C", "L", "nnz", "family", "grouped", "tol")))
  if (sizes$nnz) {
    rows <- take(sizes$nnz)
    starts <- take(sizes$p + 1)
    X <- sparseMatrix(i = rows + 1, p = starts, x = take(sizes$nnz), dims = c(sizes$n, sizes$p))
  } else {
    X <- matrix(take(sizes$n * sizes$p), sizes$n)
  }
  y <- drop(matrix(take(sizes$n * sizes$C), sizes$n))
  family <- c(if (sizes$grouped) "mgaussian" else "gaussian", "binomial", "poisson", "multinomial", "cox")[sizes$family]
  if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
  arguments <- list(X, y, family = family, lambda = take(sizes$L))
  close(job)
  limits <- list(thresh = sizes$tol, maxit = 1e8)
  arguments <- c(arguments, if (packageVersion("glmnet") >= "5.0") list(control = limits, cox.ties = "breslow") else limits)

  start <- Sys.time()
  fit <- suppressWarnings(do.call(function(X, y, ...) glmnet(X, y, ...), arguments))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  tables <- if (is.list(fit$beta)) coef(fit) else list(rbind(if (family == "cox") 0 else fit$a0, fit$beta))
  # A path that stopped early keeps its last fit, and is judged on that.
  writeBin(unlist(lapply(tables, function(table) as.vector(as.matrix(table)[, pmin(seq_len(sizes$L), ncol(table))])), use.names = FALSE), name)
  cat(seconds, "\n")
}
