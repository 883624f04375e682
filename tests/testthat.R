library(testthat)
library(eyetools)

test_check("eyetools")
