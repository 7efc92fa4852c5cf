//! Runs the Wild linker inside this process, on objects in memory. Starting a linker would take longer than linking.
//!
//! Most of Wild is generic, and is compiled in the crate that calls it. That is why this is a crate of its own.

use std::collections::HashMap;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};

use anyhow::{Context, Result, anyhow};
use libwild::error::Result as Outcome;
use libwild::{Args, FileSystem, FileType, InputFileData, Linker, OsFileSystem, OutputFileData, OutputOptions};
use object::{LittleEndian as LE, elf, pod};

/// Changes whenever a file is made, written, replaced or removed.
pub type Stamp = u128;

pub struct Linked {
    pub executable: Vec<u8>,
    /// The libraries and start-up files that went into it, as they were before they were read, and the paths at which
    /// a search found nothing. The same arguments give the same executable for as long as none of these changes.
    pub inputs: Vec<(PathBuf, Stamp)>,
}

/// `arguments` are those of `ld`, and may use the names of `objects`.
pub fn link(arguments: &[String], objects: Vec<(String, Vec<u8>)>, stamp: fn(&Path) -> Stamp) -> Result<Linked> {
    let explain = |error: libwild::error::Error| anyhow!("{}", error.to_string().trim_end());
    let words = || ["ld"].into_iter().chain(arguments.iter().map(String::as_str));
    let mut args = Args::new(words).map_err(explain)?;
    args.parse(words).map_err(explain)?;

    let objects = objects.into_iter().map(|(name, bytes)| (name.into(), Arc::new(bytes))).collect();
    let (finished, outputs) = mpsc::channel();
    // The process is about to end, and that frees the linker's tables faster.
    let linker =
        ManuallyDrop::new(Linker::with_file_system(Files { objects, finished, stamp, consulted: Mutex::default() }));
    let _tables = ManuallyDrop::new(linker.run(&args).map_err(explain)?);
    let mut inputs = std::mem::take(&mut *linker.file_system().consulted.lock().expect("no holder of the lock panics"));
    // Wild also looks for the output file, which it never gets to write.
    let output = arguments.iter().skip_while(|word| *word != "-o").nth(1);
    inputs.retain(|(path, _)| output.is_none_or(|output| path != Path::new(output)));
    inputs.sort_unstable();
    inputs.dedup();
    let mut executable = outputs.try_recv().context("the linker made nothing")?;
    detach_loaded_relocations(&mut executable).context("the linker made a malformed file")?;
    Ok(Linked { executable, inputs })
}

/// In a static executable, Wild says that the relocations which run at start-up use `.symtab`, though they name no
/// symbol. `llvm-strip` refuses such a file, since a loaded section may refer only to `.dynsym`.
fn detach_loaded_relocations(file: &mut [u8]) -> Option<()> {
    let (header, _) = pod::from_bytes::<elf::FileHeader64<LE>>(file).ok()?;
    let (start, count) = (header.e_shoff.get(LE) as usize, header.e_shnum.get(LE).into());
    let (sections, _) = pod::slice_from_bytes_mut::<elf::SectionHeader64<LE>>(file.get_mut(start..)?, count).ok()?;
    let symbols = sections.iter().position(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB);
    for section in sections {
        let is_loaded = section.sh_flags.get(LE) & u64::from(elf::SHF_ALLOC) != 0;
        if is_loaded && section.sh_type.get(LE) == elf::SHT_RELA && Some(section.sh_link.get(LE) as usize) == symbols {
            section.sh_link.set(LE, 0);
        }
    }
    Some(())
}

/// The real files, read-only, with the objects laid over them.
struct Files {
    objects: HashMap<PathBuf, Arc<Vec<u8>>>,
    stamp: fn(&Path) -> Stamp,
    consulted: Mutex<Vec<(PathBuf, Stamp)>>,
    finished: mpsc::Sender<Vec<u8>>,
}

#[derive(Debug)]
enum Input {
    Object(Arc<Vec<u8>>),
    File(<OsFileSystem as FileSystem>::Input),
}

struct Output {
    bytes: Vec<u8>,
    finished: mpsc::Sender<Vec<u8>>,
}

impl Files {
    /// This comes before the path is used, so that a change in between makes the record stale rather than wrong.
    fn record(&self, path: &Path) {
        let stamp = (self.stamp)(path);
        self.consulted.lock().expect("no holder of the lock panics").push((path.to_owned(), stamp));
    }
}

impl FileSystem for Files {
    type Input = Input;
    type Output = Output;

    fn open_input(&self, path: &Path, populate: bool) -> Outcome<(Input, Option<Arc<File>>)> {
        if let Some(bytes) = self.objects.get(path) {
            return Ok((Input::Object(bytes.clone()), None));
        }
        self.record(path);
        OsFileSystem.open_input(path, populate).map(|(input, file)| (Input::File(input), file))
    }

    fn file_type(&self, path: &Path) -> Outcome<FileType> {
        if self.objects.contains_key(path) {
            return Ok(FileType::File);
        }
        self.record(path);
        OsFileSystem.file_type(path)
    }

    fn canonicalize(&self, path: &Path) -> Outcome<PathBuf> {
        if self.objects.contains_key(path) { Ok(path.to_owned()) } else { OsFileSystem.canonicalize(path) }
    }

    fn create_output(&self, _: Arc<Path>, options: OutputOptions) -> Outcome<Output> {
        Ok(Output { bytes: vec![0; options.size as usize], finished: self.finished.clone() })
    }

    fn remove_file(&self, _: &Path) -> Outcome {
        Ok(())
    }

    fn rename_file(&self, _: &Path, _: &Path) -> Outcome {
        Ok(())
    }

    fn write_auxiliary(&self, _: &Path, _: &[u8]) -> Outcome {
        Ok(())
    }
}

impl InputFileData for Input {
    fn bytes(&self) -> &[u8] {
        match self {
            Input::Object(bytes) => bytes,
            Input::File(file) => file.bytes(),
        }
    }
}

impl OutputFileData for Output {
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    fn finish(self) -> Outcome {
        Ok(self.finished.send(self.bytes)?)
    }
}
