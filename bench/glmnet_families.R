# A path in any family, on a dense or sparse X, or its pairs bootstrap. It writes the intercepts with the coefficients.
source("serve.R")

read <- function(take) {
  sizes <<- as.list(setNames(take(10), c("n", "p", "C", "L", "nnz", "family", "grouped", "tol", "B", "checked")))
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
  arguments <- c(list(family = family, lambda = take(sizes$L)), limits(sizes$tol), if (recent) list(cox.ties = "breslow"))
  if (family == "multinomial" && sizes$grouped) arguments$type.multinomial <- "grouped"
  draws <- matrix(take(sizes$n * sizes$B), sizes$n)
  fit <- function(X, y) do.call(function(...) glmnet(X, y, ...), arguments)
  resample <- function(b) fit(X[draws[, b], ], y[draws[, b]])
  function() if (sizes$B) lapply(seq_len(sizes$B), resample) else list(fit(X, y))
}

flatten <- function(fit) {
  tables <- if (is.list(fit$beta)) coef(fit) else list(rbind(if (is.null(fit$a0)) 0 else fit$a0, fit$beta))
  lapply(tables, whole_path, sizes$L)
}

serve(read, function(fits) lapply(head(fits, sizes$checked), flatten))
