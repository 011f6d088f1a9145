"""The estimates of `SOM.impute`."""
