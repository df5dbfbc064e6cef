# A path in any family, on a dense or sparse X. It writes the intercepts with the coefficients.
source("serve.R")

read <- function(take) {
  sizes <<- as.list(setNames(take(8), c("n", "p", "C", "L", "nnz", "family", "grouped", "tol")))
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
  function() do.call(function(...) glmnet(X, y, ...), arguments)
}

serve(read, function(fit) {
  tables <- if (is.list(fit$beta)) coef(fit) else list(rbind(if (is.null(fit$a0)) 0 else fit$a0, fit$beta))
  lapply(tables, whole_path, sizes$L)
})
