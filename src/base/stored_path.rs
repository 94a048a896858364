//! Paths in JSON. One that is not Unicode is a list of the system's own units, so that any path can be saved.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPath(#[serde(with = "self")] pub PathBuf);

#[derive(Deserialize)]
#[serde(untagged)]
enum Spelling {
    Unicode(String),
    Units(OsString),
}

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => text.serialize(serializer),
        None => path.as_os_str().serialize(serializer),
    }
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Ok(match Spelling::deserialize(deserializer)? {
        Spelling::Unicode(text) => text.into(),
        Spelling::Units(units) => units.into(),
    })
}

pub fn optional<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.clone().map(StoredPath).serialize(serializer)
}

pub mod list {
    use super::{Deserialize, Deserializer, PathBuf, Serializer, StoredPath};

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().cloned().map(StoredPath))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<StoredPath>::deserialize(deserializer)?
            .into_iter()
            .map(|stored| stored.0)
            .collect())
    }
}
