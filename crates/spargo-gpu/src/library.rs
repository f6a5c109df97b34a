//! Finds vendor libraries at run time, so that the build needs none of them.

use std::{env, fs, path::PathBuf, sync::OnceLock};

use libloading::Library;

/// The prefix of the Python that has loaded Spargo. It comes before the others, and need not have been activated.
pub static PYTHON_PREFIX: OnceLock<PathBuf> = OnceLock::new();

/// Opens the first of `names` that the system's loader, a toolkit or a Python environment has.
///
/// # Safety
/// Loading runs the library's initialisers, so `names` must be libraries that are sound to load.
pub unsafe fn open(names: &[&str]) -> Option<Library> {
    // SAFETY: the caller vouches for the libraries of these names.
    let load = |path: PathBuf| unsafe { Library::new(&path) }.ok();
    let installed = || folders().iter().find_map(|folder| names.iter().find_map(|name| load(folder.join(name))));
    names.iter().find_map(|name| load(name.into())).or_else(installed)
}

/// Where toolkits, Conda and pip put libraries that the loader does not know of.
fn folders() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "MKLROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
    let mut prefixes: Vec<PathBuf> = PYTHON_PREFIX
        .get()
        .cloned()
        .into_iter()
        .chain(named.iter().filter_map(env::var_os).map(PathBuf::from))
        .collect();
    prefixes.push("/usr/local/cuda".into());
    let path = env::var_os("PATH").unwrap_or_default();
    prefixes.extend(env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned())));

    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders = Vec::new();
    // A relative prefix would load code from whatever folder the program was started in.
    for prefix in prefixes.iter().filter(|prefix| prefix.is_absolute()) {
        folders.extend(["lib64", "lib", "bin"].map(|name| prefix.join(name)));
        let pythons = children(prefix.join("lib")).filter(|path| path.to_string_lossy().contains("python3"));
        let wheels = pythons.flat_map(|python| children(python.join("site-packages/nvidia")));
        folders.extend(wheels.map(|wheel| wheel.join("lib")));
    }
    folders
}
