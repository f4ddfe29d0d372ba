//! Where a program may be: paths to try in order.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::on_path;

/// Each is a path from the project's root, which may start with `$VARIABLE`; or a bare name, which
/// is looked for at the root, beside the lab, and on PATH.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "this must be a path, or a list of paths to try")]
pub enum Places {
    One(String),
    Several(Vec<String>),
}

impl Places {
    fn each(&self) -> &[String] {
        match self {
            Self::One(place) => std::slice::from_ref(place),
            Self::Several(places) => places,
        }
    }

    /// What a record calls the program: its last place, as written.
    pub fn name(&self) -> &str {
        self.each().last().map_or("", String::as_str)
    }

    /// The first that is a file under `root`, where `variable` gives the environment.
    pub fn under(
        &self,
        root: &Path,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<PathBuf> {
        let expanded = |place: &String| {
            let Some(named) = place.strip_prefix('$') else {
                return Some(root.join(place));
            };
            let mut parts = named.split('/');
            let value = variable(parts.next()?).filter(|value| !value.is_empty())?;
            Some(parts.fold(root.join(value), |path, part| path.join(part)))
        };
        let mut paths = self.each().iter().filter_map(expanded);
        paths.find(|path| path.is_file())
    }

    /// The first bare name that is beside the lab or on PATH.
    pub fn installed(&self) -> Option<PathBuf> {
        let mut names = self.each().iter().filter(|place| !place.contains('/'));
        names.find_map(|name| {
            let beside = env::current_exe().ok().map(|lab| lab.with_file_name(name));
            (beside.filter(|path| path.is_file())).or_else(|| on_path(name))
        })
    }

    /// The first that exists, under `root` or else installed.
    pub fn find(&self, root: &Path) -> Option<PathBuf> {
        self.under(root, |name| env::var_os(name))
            .or_else(|| self.installed())
    }
}
