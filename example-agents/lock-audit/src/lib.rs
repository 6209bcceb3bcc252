//! Audits the `Cargo.lock` in a read-only workspace.

use std::collections::BTreeMap;

use remit::{Reason, blocked};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

remit::agent!(run);

const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

#[derive(Deserialize)]
struct Input {
    path: Option<String>,
    #[serde(default)]
    deny: BTreeMap<String, VersionReq>,
}

#[derive(Serialize)]
struct Report {
    packages: usize,
    passed: bool,
    findings: Vec<Finding>,
    duplicates: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Finding {
    package: String,
    problem: &'static str,
    needed_by: Vec<String>,
}

#[derive(Deserialize)]
struct Lock {
    package: Vec<Package>,
    /// Where the first lock format keeps its checksums.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: Version,
    source: Option<String>,
    checksum: Option<String>,
    #[serde(default)]
    dependencies: Vec<String>,
}

fn run(input: Input) -> remit::Result<Report> {
    let path = input.path.as_deref().unwrap_or("Cargo.lock");
    let lock: Lock = toml::from_str(&files::workspace::read_to_string(path)?)
        .map_err(|error| blocked(Reason::PreconditionFailed, format!("{path} is not a Cargo lock file: {error}")))?;
    remit::log(format_args!("{path} lists {} packages", lock.package.len()));

    let mut findings = Vec::new();
    let mut versions: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for package in &lock.package {
        versions.entry(&package.name).or_default().push(package.version.to_string());
        findings.extend(lock.problems(package, &input.deny).map(|problem| Finding {
            package: format!("{} {}", package.name, package.version),
            problem,
            needed_by: lock.dependents(package),
        }));
    }
    versions.retain(|_, versions| versions.len() > 1);
    let duplicates = versions.into_iter().map(|(name, versions)| (name.to_owned(), versions.join(", "))).collect();
    Ok(Report { packages: lock.package.len(), passed: findings.is_empty(), findings, duplicates })
}

impl Lock {
    fn problems(&self, package: &Package, deny: &BTreeMap<String, VersionReq>) -> impl Iterator<Item = &'static str> {
        let Package { name, version, source, checksum, .. } = package;
        let source = source.as_deref().unwrap_or_default();
        let from_registry = source.starts_with("registry+") || source.starts_with("sparse+");
        let has_checksum =
            checksum.is_some() || self.metadata.contains_key(&format!("checksum {name} {version} ({source})"));
        // A requirement passes over pre-releases, which a ban must not.
        let release = Version::new(version.major, version.minor, version.patch);
        [
            ("denied", deny.get(name).is_some_and(|banned| banned.matches(version) || banned.matches(&release))),
            ("no-checksum", from_registry && !has_checksum),
            ("other-registry", from_registry && source != CRATES_IO),
            ("moving-git-reference", source.starts_with("git+") && !source.contains("?rev=")),
            ("pre-release", !source.is_empty() && !version.pre.is_empty()),
        ]
        .into_iter()
        .filter_map(|(problem, applies)| applies.then_some(problem))
    }

    /// A dependency is written as its name, then its version where the name alone is ambiguous.
    fn dependents(&self, package: &Package) -> Vec<String> {
        let version = package.version.to_string();
        let names_it = |dependency: &String| {
            let mut words = dependency.split(' ');
            words.next() == Some(&package.name) && words.next().is_none_or(|named| named == version)
        };
        let dependents = self.package.iter().filter(|other| other.dependencies.iter().any(names_it));
        dependents.map(|other| other.name.clone()).collect()
    }
}
