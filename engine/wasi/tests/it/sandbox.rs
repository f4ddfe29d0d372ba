use std::fs;
use std::os::unix::fs::symlink;

use breakeven_wasi::{Access, WasiCtx};

use crate::guest::{CREAT, DIR, FOLLOW, Guest, OUT, READ, TRUNC, WRITE, call, ok};
use crate::tree::snapshot;

/// Tries every call that changes something on `file`, `folder` and the free name `new`.
fn try_to_change(guest: &mut Guest, file: &str, folder: &str, new: &str) -> Vec<String> {
    vec![
        call!(guest, path_open(DIR, FOLLOW, file, 0, WRITE, 0, 0, OUT)),
        call!(guest, path_open(DIR, FOLLOW, file, TRUNC, READ, 0, 0, OUT)),
        call!(guest, path_open(DIR, FOLLOW, new, CREAT, READ, 0, 0, OUT)),
        call!(guest, path_create_directory(DIR, new)),
        call!(guest, path_remove_directory(DIR, folder)),
        call!(guest, path_unlink_file(DIR, file)),
        call!(guest, path_rename(DIR, file, DIR, "taken")),
        call!(guest, path_rename(DIR, "own", DIR, new)),
        call!(guest, path_link(DIR, 0, file, DIR, "taken")),
        call!(guest, path_link(DIR, FOLLOW, file, DIR, "taken")),
        call!(guest, path_link(DIR, 0, "own", DIR, new)),
        call!(guest, path_symlink("own", DIR, new)),
        call!(
            guest,
            path_filestat_set_times(DIR, FOLLOW, file, 1, 1, 0b101)
        ),
        call!(guest, path_filestat_set_times(DIR, 0, file, 1, 1, 0b101)),
    ]
}

#[test]
fn no_path_leads_out_of_the_given_folder() {
    let root = tempfile::tempdir().unwrap();
    let (inside, outside) = (root.path().join("inside"), root.path().join("outside"));
    fs::create_dir_all(inside.join("sub")).unwrap();
    fs::create_dir_all(outside.join("folder")).unwrap();
    fs::write(inside.join("own"), "own").unwrap();
    fs::write(outside.join("secret"), "secret").unwrap();
    symlink("secret", outside.join("link")).unwrap();
    symlink("../outside", inside.join("relative")).unwrap();
    symlink(&outside, inside.join("absolute")).unwrap();
    symlink("../outside/secret", inside.join("direct")).unwrap();
    symlink("../outside/new", inside.join("dangling")).unwrap();
    let mut guest = Guest::in_folder(&inside);
    ok!(guest, path_symlink("../../outside", DIR, "sub/made"));
    let before = snapshot(root.path());

    for way in [
        "../outside",
        "sub/../../outside",
        outside.to_str().unwrap(),
        "relative",
        "absolute",
        "sub/made",
    ] {
        let [file, folder, new, link] =
            ["secret", "folder", "new", "link"].map(|name| format!("{way}/{name}"));
        let mut errnos = try_to_change(&mut guest, &file, &folder, &new);
        errnos.push(call!(
            guest,
            path_open(DIR, FOLLOW, &*file, 0, READ, 0, 0, OUT)
        ));
        errnos.push(call!(
            guest,
            path_open(DIR, FOLLOW, way, 2, READ, 0, 0, OUT)
        ));
        errnos.push(call!(guest, path_filestat_get(DIR, 0, &*file, OUT)));
        errnos.push(call!(guest, path_readlink(DIR, &*link, 100, 100, OUT)));
        assert!(
            errnos.iter().all(|errno| errno == "perm"),
            "{way}: {errnos:?}"
        );
    }
    assert_eq!(
        call!(guest, path_open(DIR, FOLLOW, "direct", 0, READ, 0, 0, OUT)),
        "perm"
    );
    assert_eq!(
        call!(
            guest,
            path_open(DIR, FOLLOW, "dangling", CREAT, WRITE, 0, 0, OUT)
        ),
        "perm"
    );
    assert_eq!(
        call!(guest, path_open(DIR, 0, "relative/", 0, READ, 0, 0, OUT)),
        "perm"
    );
    assert_eq!(
        call!(guest, path_link(DIR, FOLLOW, "direct", DIR, "taken")),
        "perm"
    );
    assert_eq!(
        call!(
            guest,
            path_filestat_set_times(DIR, FOLLOW, "direct", 1, 1, 0b101)
        ),
        "perm"
    );
    assert_eq!(call!(guest, path_filestat_get(DIR, 0, "..", OUT)), "perm");
    assert_eq!(snapshot(root.path()), before);
}

#[test]
fn a_read_only_folder_can_be_read_and_never_changed() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("folder")).unwrap();
    fs::write(root.path().join("own"), "text").unwrap();
    let before = snapshot(root.path());
    let mut guest = Guest::new(
        WasiCtx::builder()
            .preopened_dir(root.path(), "/", Access::ReadOnly)
            .unwrap(),
    );

    let file = guest.open("own", 0, READ, 0);
    assert_eq!(guest.read(file).unwrap(), "text");
    let mut errnos = try_to_change(&mut guest, "own", "folder", "new");
    errnos.push(guest.write(file, "x"));
    errnos.push(call!(guest, fd_filestat_set_size(file, 0)));
    errnos.push(call!(guest, fd_filestat_set_times(file, 1, 1, 0b101)));
    errnos.push(call!(guest, fd_fdstat_set_rights(DIR, !0, !0)));
    errnos.push(call!(
        guest,
        path_create_directory(guest.open("folder", 2, READ, 0), "new")
    ));
    assert!(
        errnos.iter().all(|errno| errno == "notcapable"),
        "{errnos:?}"
    );
    assert_eq!(snapshot(root.path()), before);
}

#[test]
fn a_read_only_folder_refuses_at_the_open_even_when_the_request_is_masked() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("folder")).unwrap();
    fs::write(root.path().join("file"), "text").unwrap();
    fs::write(root.path().join("folder/file"), "text").unwrap();
    let mut wasi = WasiCtx::builder();
    let mut guest = Guest::new(
        wasi.preopened_dir(root.path(), "/", Access::ReadOnly)
            .unwrap(),
    );
    for dir in [DIR, guest.open("folder", 2, READ, 0)] {
        // wasi-libc asks only for the rights that the folder says are inherited.
        ok!(guest, fd_fdstat_get(dir, OUT));
        let inherited = guest.u64_at(OUT + 16);
        for (wanted, errno) in [
            (!READ, "notcapable"),
            (!0, "notcapable"),
            (!WRITE, "success"),
        ] {
            let rights = wanted & inherited;
            assert_eq!(
                call!(
                    guest,
                    path_open(dir, FOLLOW, "file", 0, rights, inherited, 0, OUT)
                ),
                errno
            );
        }
    }
}

#[test]
fn the_hosts_streams_cannot_be_truncated_or_sought() {
    let mut guest = Guest::new(WasiCtx::builder().inherit_stdio());
    assert_eq!(call!(guest, fd_seek(1, 0, 1, OUT)), "spipe");
    assert_eq!(call!(guest, fd_allocate(1, 0, 0)), "spipe");
    assert_eq!(call!(guest, fd_filestat_set_times(1, 0, 0, 0)), "inval");
}
