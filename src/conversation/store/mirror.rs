//! Ties each type of the file format to its runtime type. The conversions name every field and variant, so a change to
//! a runtime type does not compile until `schema.rs` says what it means for the file.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::base::stored_path::StoredPath;
use crate::base::text::Digest;
use crate::conversation::transcript::CallKey;

/// The stored form of the runtime's `T`.
pub trait Mirror<T> {
    fn of(value: &T) -> Self;
    fn into_runtime(self) -> T;
}

/// Declares a stored struct. The fields under `optional` are written only when they differ from their default.
macro_rules! mirror_struct {
    ($(#[$meta:meta])* $name:ident = $runtime:path { $($field:ident: $type:ty),* $(,)? }
     $(optional { $($optional:ident: $optional_type:ty),* $(,)? })?) => {
        #[derive(PartialEq, Serialize, Deserialize)]
        $(#[$meta])*
        pub struct $name {
            $($field: $type,)*
            $($(#[serde(default, skip_serializing_if = "is_default")] $optional: $optional_type,)*)?
        }

        impl Mirror<$runtime> for $name {
            fn of(value: &$runtime) -> Self {
                Self { $($field: Mirror::of(&value.$field),)* $($($optional: Mirror::of(&value.$optional),)*)? }
            }

            fn into_runtime(self) -> $runtime {
                $runtime {
                    $($field: self.$field.into_runtime(),)*
                    $($($optional: self.$optional.into_runtime(),)*)?
                }
            }
        }
    };
}

/// Declares a stored enum. A variant is bare, or holds one named value `(name: Type)`, or has fields in braces.
macro_rules! mirror_enum {
    ($(#[$meta:meta])* $name:ident = $runtime:path {
        $($(#[$variant_meta:meta])* $variant:ident $(($value:ident: $value_type:ty))?
          $({ $($(#[$field_meta:meta])* $field:ident: $type:ty),* })?),* $(,)?
    }) => {
        #[derive(PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* $variant $(($value_type))? $({ $($(#[$field_meta])* $field: $type),* })?),*
        }

        impl Mirror<$runtime> for $name {
            fn of(value: &$runtime) -> Self {
                type Runtime = $runtime;
                match value {
                    $(Runtime::$variant $(($value))? $({ $($field),* })? =>
                        Self::$variant $((Mirror::of($value)))? $({ $($field: Mirror::of($field)),* })?),*
                }
            }

            fn into_runtime(self) -> $runtime {
                type Runtime = $runtime;
                match self {
                    $(Self::$variant $(($value))? $({ $($field),* })? =>
                        Runtime::$variant $(($value.into_runtime()))? $({ $($field: $field.into_runtime()),* })?),*
                }
            }
        }
    };
}

pub(super) use {mirror_enum, mirror_struct};

macro_rules! stored_as_it_is {
    ($($type:ty),*) => {$(
        impl Mirror<$type> for $type {
            fn of(value: &Self) -> Self {
                value.clone()
            }

            fn into_runtime(self) -> Self {
                self
            }
        }
    )*};
}

stored_as_it_is!(
    bool,
    i32,
    u32,
    u64,
    usize,
    f64,
    String,
    Range<u32>,
    serde_json::Value
);
stored_as_it_is!(CallKey, Digest, StoredPath);

impl Mirror<PathBuf> for StoredPath {
    fn of(path: &PathBuf) -> Self {
        Self(path.clone())
    }

    fn into_runtime(self) -> PathBuf {
        self.0
    }
}

impl<T, M: Mirror<T>> Mirror<Option<T>> for Option<M> {
    fn of(value: &Option<T>) -> Self {
        value.as_ref().map(M::of)
    }

    fn into_runtime(self) -> Option<T> {
        self.map(M::into_runtime)
    }
}

impl<T, M: Mirror<T>> Mirror<Vec<T>> for Vec<M> {
    fn of(values: &Vec<T>) -> Self {
        values.iter().map(M::of).collect()
    }

    fn into_runtime(self) -> Vec<T> {
        self.into_iter().map(M::into_runtime).collect()
    }
}

impl<T, M: Mirror<T>> Mirror<Arc<T>> for Box<M> {
    fn of(value: &Arc<T>) -> Self {
        Self::new(M::of(value))
    }

    fn into_runtime(self) -> Arc<T> {
        Arc::new((*self).into_runtime())
    }
}
