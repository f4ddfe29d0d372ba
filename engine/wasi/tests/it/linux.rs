//! Each path call is made on one tree through WASI and on its twin through Linux, and must have the
//! same answer and the same effect.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use fastrand::Rng;
use rustix::fs::{
    self as linux, AtFlags, FileType, Mode, OFlags, ResolveFlags, Stat, Timespec, Timestamps,
};
use rustix::io::Errno;

use crate::guest::{
    CREAT, DIR, DIRECTORY, EXCL, Form, Guest, NONBLOCK, OUT, READ, TRUNC, WRITE, call, given, ok,
};
use crate::tree::{path, plant, seeds, survey};

const CASES: u64 = 300;
const CALLS_PER_CASE: usize = 20;

#[derive(Debug)]
enum Op {
    Open { oflags: u64, rights: u64 },
    Stat,
    SetTimes(u64),
    ReadLink,
    CreateDir,
    RemoveDir,
    Unlink,
    Rename(String),
    Link(String),
    Symlink(String),
}

#[derive(Debug)]
struct PathCall {
    op: Op,
    path: String,
    follow: bool,
}

impl PathCall {
    fn new(rng: &mut Rng) -> Self {
        let op = match rng.u8(..12) {
            0 => Op::Stat,
            1 => Op::SetTimes(rng.u64(1..1000)),
            2 => Op::ReadLink,
            3 => Op::CreateDir,
            4 => Op::RemoveDir,
            5 => Op::Unlink,
            6 | 7 => Op::Rename(path(rng)),
            8 => Op::Link(path(rng)),
            9 => Op::Symlink(path(rng)),
            _ => {
                let oflags =
                    [0, DIRECTORY, CREAT, CREAT | EXCL, TRUNC, CREAT | TRUNC][rng.usize(..6)];
                // POSIX leaves open what truncating does without the right to write.
                let rights =
                    [READ, WRITE, READ | WRITE][rng.usize(usize::from(oflags & TRUNC != 0)..3)];
                Op::Open { oflags, rights }
            }
        };
        Self {
            op,
            path: path(rng),
            follow: rng.bool(),
        }
    }

    /// What the call found, or the errno's name.
    fn through_wasi(&self, guest: &mut Guest) -> Result<String, String> {
        let (path, follow) = (&*self.path, u64::from(self.follow));
        let errno = match &self.op {
            Op::Open { oflags, rights } => {
                call!(
                    guest,
                    path_open(DIR, follow, path, *oflags, *rights, 0, NONBLOCK, OUT)
                )
            }
            Op::Stat => call!(guest, path_filestat_get(DIR, follow, path, OUT)),
            Op::SetTimes(time) => {
                call!(
                    guest,
                    path_filestat_set_times(DIR, follow, path, 0, *time * 1_000_000_000, 0b100)
                )
            }
            Op::ReadLink => call!(guest, path_readlink(DIR, path, 8, 200, OUT)),
            Op::CreateDir => call!(guest, path_create_directory(DIR, path)),
            Op::RemoveDir => call!(guest, path_remove_directory(DIR, path)),
            Op::Unlink => call!(guest, path_unlink_file(DIR, path)),
            Op::Rename(to) => call!(guest, path_rename(DIR, path, DIR, &**to)),
            Op::Link(to) => call!(guest, path_link(DIR, follow, path, DIR, &**to)),
            Op::Symlink(target) => call!(guest, path_symlink(&**target, DIR, path)),
        };
        if errno != "success" {
            return Err(errno);
        }
        let first = guest.u32_at(OUT);
        match self.op {
            Op::Open { .. } => {
                ok!(guest, fd_filestat_get(first, OUT));
                ok!(guest, fd_close(first));
            }
            Op::Stat => {}
            Op::ReadLink => return Ok(String::from_utf8(guest.bytes(8, first)).unwrap()),
            _ => return Ok(String::new()),
        }
        Ok(format!(
            "{:?}",
            [16, 24, 32].map(|field| guest.u64_at(OUT + field))
        ))
    }

    fn through_linux(&self, root: &File) -> Result<String, Errno> {
        let path = &*self.path;
        let unless_following = |flag| if self.follow { AtFlags::empty() } else { flag };
        let lookup = unless_following(AtFlags::SYMLINK_NOFOLLOW);
        match &self.op {
            Op::Open { oflags, rights } => {
                let mut flags = match *rights {
                    READ => OFlags::RDONLY,
                    WRITE => OFlags::WRONLY,
                    _ => OFlags::RDWR,
                };
                flags |= OFlags::NONBLOCK | OFlags::CLOEXEC;
                flags.set(OFlags::NOFOLLOW, !self.follow);
                flags.set(OFlags::CREATE, oflags & CREAT != 0);
                flags.set(OFlags::DIRECTORY, oflags & DIRECTORY != 0);
                flags.set(OFlags::EXCL, oflags & EXCL != 0);
                flags.set(OFlags::TRUNC, oflags & TRUNC != 0);
                let opened = linux::openat(root, path, flags, Mode::from(0o666))?;
                return linux::fstat(opened).map(describe);
            }
            Op::Stat => return linux::statat(root, path, lookup).map(describe),
            Op::ReadLink => {
                let target = linux::readlinkat(root, path, [])?;
                return Ok(format!("{:.200}", target.to_str().unwrap()));
            }
            Op::SetTimes(time) => {
                let times = Timestamps {
                    last_access: Timespec {
                        tv_sec: 0,
                        tv_nsec: linux::UTIME_OMIT,
                    },
                    last_modification: Timespec {
                        tv_sec: *time as i64,
                        tv_nsec: 0,
                    },
                };
                linux::utimensat(root, path, &times, lookup)
            }
            Op::CreateDir => linux::mkdirat(root, path, Mode::from(0o777)),
            Op::RemoveDir => linux::unlinkat(root, path, AtFlags::REMOVEDIR),
            Op::Unlink => linux::unlinkat(root, path, AtFlags::empty()),
            Op::Rename(to) => linux::renameat(root, path, root, to),
            Op::Link(to) => {
                let flags = AtFlags::SYMLINK_FOLLOW - unless_following(AtFlags::SYMLINK_FOLLOW);
                linux::linkat(root, path, root, to, flags)
            }
            Op::Symlink(target) => linux::symlinkat(target, root, path),
        }?;
        Ok(String::new())
    }

    /// Whether, by Linux's account, one of its paths leads out of `root`.
    fn leaves(&self, root: &File) -> bool {
        let leaves = |path: &str, follow: bool| {
            let mut flags = OFlags::PATH | OFlags::CLOEXEC;
            flags.set(OFlags::NOFOLLOW, !follow);
            loop {
                match linux::openat2(root, path, flags, Mode::empty(), ResolveFlags::BENEATH) {
                    // Something was renamed, anywhere, during the lookup.
                    Err(Errno::AGAIN) => {}
                    opened => return opened.err() == Some(Errno::XDEV),
                }
            }
        };
        // To these calls, a slash after a symlink does not mean following it.
        let name_leaves = |path: &str| leaves(path.trim_end_matches('/'), false);
        match &self.op {
            Op::Open { .. } | Op::Stat | Op::SetTimes(_) => leaves(&self.path, self.follow),
            Op::ReadLink => leaves(&self.path, false),
            Op::Link(to) => leaves(&self.path, self.follow) || name_leaves(to),
            Op::Rename(to) => name_leaves(&self.path) || name_leaves(to),
            Op::CreateDir | Op::RemoveDir | Op::Unlink | Op::Symlink(_) => name_leaves(&self.path),
        }
    }
}

/// A file's type, links and size.
fn describe(stat: Stat) -> String {
    let filetype = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => 3,
        FileType::RegularFile => 4,
        FileType::Symlink => 7,
        _ => 0,
    };
    format!("[{filetype}, {}, {}]", stat.st_nlink, stat.st_size)
}

fn name(errno: Errno) -> String {
    let name = match errno {
        Errno::BUSY => "busy",
        Errno::EXIST => "exist",
        Errno::INVAL => "inval",
        Errno::ISDIR => "isdir",
        Errno::LOOP => "loop",
        Errno::NAMETOOLONG => "nametoolong",
        Errno::NOENT => "noent",
        Errno::NOTDIR => "notdir",
        Errno::NOTEMPTY => "notempty",
        Errno::NXIO => "nxio",
        Errno::PERM => "perm",
        other => return other.to_string(),
    };
    name.into()
}

#[test]
fn every_path_call_does_what_linuxs_does() {
    let mut guests: Vec<_> = Form::alike()
        .map(|form| Guest::of(form, &mut Default::default()))
        .collect();
    let (mut succeeded, mut failed, mut refused) = (0, 0, 0);
    for seed in seeds(CASES) {
        let (mut rng, scene) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let [ours, theirs] = ["ours", "theirs"].map(|side| scene.path().join(side).join("root"));
        plant(&ours);
        plant(&theirs);
        let root = File::open(&theirs).unwrap();
        let guest = rng.choice(&mut guests).unwrap();
        guest.restart(&mut given(&ours));
        let mut history = Vec::new();
        for _ in 0..CALLS_PER_CASE {
            let call = PathCall::new(&mut rng);
            let answer = call.through_wasi(guest);
            history.push(format!("{call:?}: {answer:?}"));
            if call.leaves(&root) {
                assert!(answer.is_err(), "seed {seed}: {history:#?}");
                refused += 1;
                continue;
            }
            let expected = call.through_linux(&root).map_err(name);
            assert_eq!(answer, expected, "seed {seed}: {history:#?}");
            *if answer.is_ok() {
                &mut succeeded
            } else {
                &mut failed
            } += 1;
        }
        // Only the times that a call set are the same on both sides.
        let set_time = |found: &fs::Metadata| found.mtime().min(1000).to_string();
        let [ours, theirs] = [ours, theirs].map(|root| survey(root.parent().unwrap(), set_time));
        assert_eq!(ours, theirs, "seed {seed}: {history:#?}");
    }
    println!(
        "{succeeded} calls succeeded and {failed} failed alike; {refused} led out and were refused"
    );
    if seeds(CASES).count() >= CASES as usize {
        assert!(succeeded > failed / 10 && refused > 0);
    }
}
