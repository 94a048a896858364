//! Where the agent and the user keep their files.

use std::io;
use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::base::paths::{resolve, variable};

/// The agent's own folders, and the user's.
#[derive(Debug)]
pub struct Dirs {
    pub home: PathBuf,
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
}

impl Dirs {
    pub fn find() -> io::Result<Self> {
        let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
        let [config, data, cache] = match variable("CASCADE_ACP_HOME") {
            Some(root) => {
                let root = std::path::absolute(root)?;
                [root.clone(), root.clone(), root.join("cache")]
            }
            None => [base.config_dir(), base.data_dir(), base.cache_dir()]
                .map(|dir| dir.join("cascade-acp")),
        };
        Ok(Self {
            home: resolve(base.home_dir()),
            config,
            data,
            cache,
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.json")
    }

    pub fn auth_file(&self) -> PathBuf {
        self.data.join("auth.json")
    }

    pub fn sessions(&self) -> PathBuf {
        self.data.join("sessions")
    }

    /// The earlier contents of the user's files, keys and all.
    pub fn checkpoints(&self) -> PathBuf {
        self.data.join("checkpoints")
    }

    pub fn logs(&self) -> PathBuf {
        self.data.join("logs")
    }

    /// `%APPDATA%` on Windows; elsewhere the XDG folder `name`, or `usual` under the home folder.
    pub fn platform_folder(&self, name: &str, usual: &str) -> PathBuf {
        let (name, usual) = if cfg!(windows) {
            ("APPDATA", "AppData/Roaming")
        } else {
            (name, usual)
        };
        variable(name).map_or_else(|| self.home.join(usual), PathBuf::from)
    }

    pub fn devin_config(&self) -> PathBuf {
        self.platform_folder("XDG_CONFIG_HOME", ".config")
            .join("devin")
    }

    pub fn windsurf_config(&self) -> PathBuf {
        self.home.join(".codeium/windsurf")
    }

    /// Where the Devin CLI may keep its sign-in, the likeliest first.
    pub fn devin_credentials(&self) -> [PathBuf; 2] {
        [
            self.platform_folder("XDG_DATA_HOME", ".local/share"),
            self.home.join(".local/share"),
        ]
        .map(|dir| dir.join("devin/credentials.toml"))
    }
}
