# Time glmnet, leaps or BMS on a problem in a folder. The output is the seconds, then the answer.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]; task <- arguments[2]
n <- as.integer(arguments[3]); p <- as.integer(arguments[4])
numbers <- function(name, kind = "double") {
  path <- file.path(folder, name)
  readBin(path, kind, file.size(path) / if (kind == "double") 8 else 4)
}
y <- numbers("y"); alphas <- numbers("alphas")
X <- if (file.exists(file.path(folder, "i"))) {
  Matrix::sparseMatrix(i = numbers("i", "integer"), p = numbers("p", "integer"), x = numbers("X"),
                       dims = c(n, p), index1 = FALSE)
} else matrix(numbers("X"), n, p)
intercept_last <- function(coefs) as.vector(as.matrix(coefs)[c(2:(p + 1), 1), ])
set.seed(0)
suppressMessages(library(switch(task, leaps = "leaps", bms = "BMS", "glmnet"), character.only = TRUE))

fit <- switch(task,
  path = function() glmnet(X, y, lambda = alphas, standardize = FALSE),
  default_cv = function() cv.glmnet(X, y),
  ten_fold_cv = function() cv.glmnet(X, y, lambda = alphas, standardize = FALSE),
  leaps = function() regsubsets(X, y, nvmax = p, really.big = TRUE),
  bms = function() bms(cbind(y, X), burn = 1e5, iter = 1e6, g = p^2, mprior = "uniform", nmodel = 0,
                       mcmc = "rev.jump", user.int = FALSE))
answer <- switch(task,
  path = function(found) intercept_last(coef(found)),
  leaps = function(found) summary(found)$rss,
  bms = function(found) coef(found, order.by.pip = FALSE)[, "PIP"],
  function(found) intercept_last(coef(found, s = "lambda.min")))

times <- c()
while (length(times) < 5 && sum(times) < 2) {
  start <- Sys.time()
  found <- fit()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), as.vector(answer(found))), file.path(folder, "out"))
