# glmnet. exchange.py describes the arguments and the files.
source("../../serve.R")  # loads glmnet, and has `limits` and `whole_path`

words <- commandArgs(TRUE)
given <- as.list(setNames(sub("^[^=]*=", "", words), sub("=.*", "", words)))

# A .npy file of float64 or int32, in Fortran order.
read <- function(name, type = "double") {
  input <- file(file.path(given$folder, paste0(name, ".npy")), "rb")
  on.exit(close(input))
  readBin(input, "raw", 8)
  header <- readChar(input, readBin(input, "integer", size = 2))
  shape <- as.integer(strsplit(sub(".*[(](.*)[)].*", "\\1", header), ",")[[1]])
  values <- readBin(input, type, prod(shape))
  if (length(shape) > 1) dim(values) <- shape
  values
}

write <- function(name, parts) {
  output <- file(file.path(given$folder, name), "wb")
  on.exit(close(output))
  for (part in parts) writeBin(part, output)
}

y <- read("y")
lambda <- read("lambdas")
X <- if (given$sparse == "0") read("X_F") else {
  starts <- read("starts", "integer")
  new("dgCMatrix", i = read("rows", "integer"), p = starts, x = read("values"), Dim = c(NROW(y), length(starts) - 1L))
}

chosen <- c(list(family = given$family), limits(as.numeric(given$tol)))
if (given$family == "gaussian") chosen$type.gaussian <- given$method
if (given$family == "cox") {
  y <- survival::Surv(y[, 1], y[, 2])
  if (recent) chosen$cox.ties <- "breslow"
}

# A table for each class.
fit <- function(X, y) {
  # glmnet scales y, which divides its ridge term by y's standard deviation.
  alpha <- as.numeric(given$l1_ratio)
  stretch <- if (alpha < 1) alpha + (1 - alpha) * sqrt(mean((y - mean(y))^2)) else 1
  path <- do.call(function(...) glmnet(X, y, lambda = lambda * stretch, alpha = alpha / stretch, ...), chosen)
  if (is.list(path$beta)) return(lapply(coef(path), whole_path, length(lambda)))
  list(whole_path(rbind(if (is.null(path$a0)) 0 else path$a0, as.matrix(path$beta)), length(lambda)))
}
fit_rows <- function(rows) fit(X[rows, ], y[rows])[[1]]
each <- if (is.null(given$workers)) lapply else function(...) parallel::mclapply(..., mc.cores = as.integer(given$workers))

if (given$task == "bootstrap") {
  indices <- read("indices", "integer") + 1L
  paths <- each(seq_len(nrow(indices)), function(b) fit_rows(indices[b, ]))
  samples <- do.call(cbind, paths)
  write("summary", list(sqrt(rowSums((samples - rowMeans(samples))^2) / (length(paths) - 1))))
  write("answer", head(paths, as.integer(given$kept)))
} else {
  if (given$task == "cv") {  # less work than cv.glmnet, and it can use every core
    folds <- read("folds", "integer")
    errors <- each(unique(folds), function(k) {
      table <- matrix(fit_rows(folds != k), ncol = length(lambda))
      colMeans((cbind(1, X[folds == k, ]) %*% table - y[folds == k])^2)
    })
    write("summary", list(rowMeans(do.call(cbind, errors))))
  }
  write("answer", fit(X, y))
}
