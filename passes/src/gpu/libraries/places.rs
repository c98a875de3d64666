//! Where the device libraries may be, best first. Only the file system is asked, and no program is started.

use super::Libraries;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

/// Names the folders that hold the libraries. If it is set, no other is searched.
pub const VARIABLE: &str = "RED_DEVICE_LIBS";

/// Each copy of `file`, after those that the caller prefers. Python's folders are read only if it comes to them.
pub fn copies(file: &'static str, of: &Libraries, preferred: Vec<PathBuf>) -> Box<dyn Iterator<Item = PathBuf>> {
    let in_folder = move |folder: PathBuf| folder.join(file);
    if let Some(folders) = env::var_os(VARIABLE) {
        return existing(env::split_paths(&folders).map(in_folder).collect::<Vec<_>>());
    }
    let packages = of.in_python;
    let in_python = iter::once_with(site_packages).flatten().flat_map(move |site| within(&site, packages));
    existing(preferred.into_iter().chain(system_folders(of).into_iter().chain(in_python).map(in_folder)))
}

/// The files among `paths`, each once however many links lead to it.
fn existing(paths: impl IntoIterator<Item = PathBuf> + 'static) -> Box<dyn Iterator<Item = PathBuf>> {
    let mut seen = std::collections::HashSet::new();
    Box::new(paths.into_iter().filter(move |path| path.is_file() && seen.insert(path.canonicalize().ok())))
}

fn within(root: &Path, folders: &[&str]) -> Vec<PathBuf> {
    folders.iter().map(|folder| root.join(folder)).collect()
}

fn system_folders(of: &Libraries) -> Vec<PathBuf> {
    let ([variable, root], debian) = (of.installation, of.in_debian.replace("{arch}", env::consts::ARCH));
    let roots = env::var_os(variable).map(PathBuf::from).into_iter().chain([root.into()]);
    roots.flat_map(|root| within(&root, of.in_installation)).chain([debian.into()]).collect()
}

fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}

/// The folders that the Pythons near at hand import from.
fn site_packages() -> Vec<PathBuf> {
    let program = env::current_exe().unwrap_or_default();
    let above = program.ancestors().map(|folder| folder.join(".venv"));
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).flat_map(|folder| prefixes_of(&folder));
    let user = env::home_dir().map(|home| home.join(".local"));
    // Debian's Python in /usr has pip install to /usr/local.
    let layouts = ["lib*/python3*/*-packages", "local/lib*/python3*/*-packages"];
    let prefixes = above.chain(active).chain(on_path).chain(user);
    let sites = prefixes.flat_map(|prefix| layouts.map(|layout| matching(&prefix, layout))).flatten();
    // The wheel's tools lie in its package.
    let own = program.ancestors().find(|folder| folder.ends_with("triton_red")).and_then(Path::parent);
    let sites = own.map(Path::to_owned).into_iter().chain(sites);
    sites.flat_map(|site| [vec![site.clone()], linked_from(&site)]).flatten().collect()
}

/// The installations that a `python3` in this folder may draw on.
fn prefixes_of(folder: &Path) -> Vec<PathBuf> {
    let (Ok(program), Some(own)) = (folder.join("python3").canonicalize(), folder.parent()) else { return Vec::new() };
    if folder.ends_with("shims") {
        // pyenv, and asdf or mise.
        return [matching(own, "versions/*"), matching(own, "installs/python/*")].concat();
    }
    let settings = fs::read_to_string(own.join("pyvenv.cfg")).unwrap_or_default();
    let home = settings.lines().find_map(|line| Some(Path::new(line.strip_prefix("home")?.split_once('=')?.1.trim())));
    let bases = [program.parent(), home].into_iter().flatten().filter_map(Path::parent);
    iter::once(own).chain(bases).map(Path::to_owned).collect()
}

/// The folders that `.pth` files add, and that of a Triton checkout installed with `pip install -e`.
fn linked_from(site: &Path) -> Vec<PathBuf> {
    let texts = |pattern| matching(site, pattern).into_iter().filter_map(|file| fs::read_to_string(file).ok());
    let added = texts("*.pth").flat_map(|text| text.lines().map(|line| site.join(line.trim_end())).collect::<Vec<_>>());
    let checkout = |text: String| {
        let record: serde_json::Value = serde_json::from_str(&text).ok()?;
        Some(Path::new(record["url"].as_str()?.strip_prefix("file://")?).join("python"))
    };
    added.chain(texts("triton*.dist-info/direct_url.json").filter_map(checkout)).collect()
}
