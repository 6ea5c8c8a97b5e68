//! Where a backup lies, as a user writes it.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use url::Url;

const SCHEMES: [&str; 3] = ["s3", "gs", "az"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// The path is absolute.
    Folder(PathBuf),
    /// A bucket or container, and a prefix in it.
    Objects(Url),
}

/// No message repeats the text, since a URL may hold a key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LocationError {
    #[error("the location is empty")]
    Empty,
    #[error("a location is a path, or starts with s3://, gs:// or az://")]
    Scheme,
    #[error("the location names no bucket")]
    NoBucket,
    #[error(
        "a location has only a bucket and a path; the endpoint and the credentials come from the environment"
    )]
    Extras,
}

impl Location {
    /// A relative path starts at the absolute folder `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, LocationError> {
        if text.trim().is_empty() {
            return Err(LocationError::Empty);
        }
        let Some((scheme, _)) = text.split_once("://") else {
            return Ok(Self::Folder(base.join(text).components().collect()));
        };
        if !SCHEMES.contains(&scheme.to_lowercase().as_str()) {
            return Err(LocationError::Scheme);
        }

        let url = Url::parse(text.trim_end_matches('/')).map_err(|_| LocationError::NoBucket)?;
        if url.host_str().is_none_or(str::is_empty) {
            return Err(LocationError::NoBucket);
        }

        let has_login = !url.username().is_empty() || url.password().is_some();
        if has_login || url.port().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(LocationError::Extras);
        }
        Ok(Self::Objects(url))
    }

    /// Whether the two are the same place, or one lies inside the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, other) = (self.resolved(), other.resolved());
        own.starts_with(&other) || other.starts_with(&own)
    }

    /// One spelling for each place.
    pub fn resolved(&self) -> PathBuf {
        match self {
            Self::Folder(path) => without_links(path),
            Self::Objects(url) => url.as_str().into(),
        }
    }

    /// The path from the root of the bucket. A folder stands for a bucket itself.
    pub fn prefix(&self) -> String {
        match self {
            Self::Folder(_) => String::new(),
            Self::Objects(url) => {
                let path = object_store::path::Path::from_url_path(url.path());
                path.unwrap_or_default().into()
            }
        }
    }
}

/// The path need not exist.
fn without_links(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }

        resolved.push(component);
        if let Ok(real) = resolved.canonicalize() {
            resolved = real;
        }
    }
    resolved
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Objects(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_location_is_a_path_or_a_bucket_and_nothing_more() {
        let cases = [
            ("out/", Ok("/base/out")),
            ("./a//b", Ok("/base/a/b")),
            ("/srv/x", Ok("/srv/x")),
            ("S3://bucket/prod/", Ok("s3://bucket/prod")),
            ("gs://bucket", Ok("gs://bucket")),
            (" ", Err(LocationError::Empty)),
            ("https://bucket/x", Err(LocationError::Scheme)),
            ("s3:///x", Err(LocationError::NoBucket)),
            ("s3://key:secret@bucket/x", Err(LocationError::Extras)),
            ("az://container/x?sig=1", Err(LocationError::Extras)),
        ];

        for (text, expected) in cases {
            let parsed = Location::parse(text, Path::new("/base"));
            let shown = parsed.map(|location| location.to_string());
            assert_eq!(shown, expected.map(String::from), "{text}");
        }
    }

    #[test]
    fn places_overlap_through_links_and_not_by_their_first_letters() {
        let base = tempfile::tempdir().unwrap();
        fs::create_dir(base.path().join("data")).unwrap();
        symlink("data", base.path().join("link")).unwrap();
        let cases = [
            ("data", "link/new/out", true),
            ("data", "new/../link", true),
            ("data", ".", true),
            ("data", "data2", false),
            ("s3://b/prod", "s3://b/prod/masked", true),
            ("s3://b/prod", "s3://b", true),
            ("s3://b/prod", "s3://b/prod-masked", false),
            ("s3://b/prod", "gs://b/prod", false),
        ];

        for (left, right, expected) in cases {
            let [first, second] =
                [left, right].map(|text| Location::parse(text, base.path()).unwrap());
            assert_eq!(first.overlaps(&second), expected, "{left} {right}");
        }
    }
}
