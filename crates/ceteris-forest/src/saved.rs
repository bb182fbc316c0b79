//! Refusing saved models whose parts contradict one another.

/// Implements serde's traits for a type that derives them under `#[serde(remote = "Self")]`, so
/// that a value which fails the test is an error.
macro_rules! validated {
    ($name:ident, |$value:ident| $is_valid:expr) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let $value = Self::deserialize(deserializer)?;
                let problem = concat!("the saved `", stringify!($name), "` is inconsistent");
                if $is_valid { Ok($value) } else { Err(serde::de::Error::custom(problem)) }
            }
        }
    };
}

pub(crate) use validated;
