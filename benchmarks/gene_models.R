# Times mgcv as scDesign3 calls it: one gam() for each gene, spread over the cores.
# Arguments: the folder with counts.csv and cells.csv, the formula, the family, the cores.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
counts <- read.csv(file.path(folder, "counts.csv"))
cells <- read.csv(file.path(folder, "cells.csv"), stringsAsFactors = TRUE)
formula <- as.formula(paste("gene ~", arguments[2]))
knots <- if (grepl("gp", arguments[2])) as.list(cells[1:2000, c("x", "y")])

fit <- function(gene) {
  cells$gene <- gene
  fitted(gam(formula, family = get(arguments[3])(), data = cells, knots = knots))
}

cells$gene <- counts[[1]]
invisible(gam(gene ~ s(pseudotime, bs = "cr"), family = get(arguments[3])(), data = cells))
seconds <- system.time(
  means <- parallel::mclapply(counts, fit, mc.cores = as.integer(arguments[4]))
)[["elapsed"]]
write.csv(as.data.frame(means), file.path(folder, "means.csv"), row.names = FALSE)
cat(seconds)
