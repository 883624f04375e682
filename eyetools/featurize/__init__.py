"""`features`: from a source to one table, ready for `lmer`."""

from .features import FeatureOptions, feature_table, features, parse_feature_options

__all__ = ["FeatureOptions", "feature_table", "features", "parse_feature_options"]
