//! Packs a library's Python files as a wheel, which pip installs as one package.

use std::io::{Cursor, Write};

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{File, python, shared_object};
use crate::target::Target;

/// Takes what it needs from the `files` of a build. The same files always give the same bytes.
pub fn wheel(library: &str, version: &str, target: Target, files: &[File]) -> Result<File> {
    let words: Vec<_> = library.split('_').filter(|word| !word.is_empty()).collect();
    let name = words.join("_").to_lowercase();
    let (tag, info) = (format!("cp310-abi3-linux_{}", target.architecture()), format!("{name}-{version}.dist-info"));
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >=3.10\n");
    let format = format!("Wheel-Version: 1.0\nGenerator: bide\nRoot-Is-Purelib: false\nTag: {tag}\n");

    let mut entries = Vec::new();
    for (file, bytes) in files {
        if *file == format!("{library}.py") {
            entries.push((format!("{library}/__init__.py"), bytes.as_slice()));
        } else if [shared_object(library), python::extension_file(library)].contains(file) {
            entries.push((format!("{library}/{file}"), bytes));
        }
    }
    entries.push((format!("{library}/py.typed"), b""));
    entries.push((format!("{info}/METADATA"), metadata.as_bytes()));
    entries.push((format!("{info}/WHEEL"), format.as_bytes()));
    let line = |(path, bytes): &(String, &[u8])| {
        format!("{path},sha256={},{}\n", URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)), bytes.len())
    };
    let record = entries.iter().map(line).collect::<String>() + &format!("{info}/RECORD,,\n");
    entries.push((format!("{info}/RECORD"), record.as_bytes()));

    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in entries {
        let mode = if path.ends_with(".so") { 0o755 } else { 0o644 };
        archive.start_file(path, SimpleFileOptions::default().unix_permissions(mode))?;
        archive.write_all(bytes)?;
    }
    Ok((format!("{name}-{version}-{tag}.whl"), archive.finish()?.into_inner()))
}
