//! Finding an interface by its name, or by another version that can stand for it.

use semver::Version;

/// A name without its version, what compatible versions have in common, and the version.
fn versioned(name: &str) -> Option<((&str, [u64; 2]), Version)> {
    let (base, version) = name.rsplit_once('@')?;
    let version = Version::parse(version)
        .ok()
        .filter(|version| version.pre.is_empty())?;
    let track = match (version.major, version.minor) {
        (0, 0) => return None,
        (0, minor) => [0, minor],
        (major, _) => [major, 0],
    };
    Some(((base, track), version))
}

/// The newest of `items` whose name differs from `wanted` only by a compatible version.
pub(crate) fn compatible<'a, V>(
    wanted: &str,
    items: impl Iterator<Item = (&'a str, V)>,
) -> Option<V> {
    let (track, _) = versioned(wanted)?;
    let named = items.filter(|(name, _)| name.starts_with(track.0));
    let versions = named.filter_map(|(name, item)| Some((versioned(name)?, item)));
    let matching = versions.filter(|((other, _), _)| *other == track);
    matching
        .max_by(|a, b| a.0.1.cmp(&b.0.1))
        .map(|(_, item)| item)
}
