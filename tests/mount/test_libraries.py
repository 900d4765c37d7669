"""A library of a version that is not supported is named, and never passes for damage."""

import struct


def build_library(mount, name, source):
    folder = mount.scratch / "libraries"
    folder.mkdir()
    (folder / "stand-in.c").write_text(source)
    mount.run("gcc", "-shared", "-fPIC", "-o", folder / name, folder / "stand-in.c")
    return folder / name


def refusals(mount):
    return [
        mount.run("bucketfs", *words, succeeds=False)
        for words in (
            ["mount", mount.store, mount.path],
            ["fsck", mount.store],
            ["fsck", "--salvage", mount.store],
        )
    ]


def test_an_old_libcurl_is_named(unmounted):
    source = """
        static struct { int age; const char *version; unsigned number; } it = { 0, "7.68.0", 0x74400 };
        void *curl_version_info(int age) { return &it; }
    """
    library = build_library(unmounted, "libcurl.so.4", source)
    unmounted.environment = unmounted.environment | {"LD_LIBRARY_PATH": str(library.parent)}
    words = ["bucketfs", "mount", unmounted.store, unmounted.path, "-o", "warehouse=s3://lake"]
    assert "libcurl 7.68.0 is not supported" in unmounted.run(*words, succeeds=False)


def test_lmdb_1_is_named_and_the_store_is_left_alone(mount):
    source = """
        char *mdb_version(int *major, int *minor, int *patch) { *major = 1; *minor = *patch = 0; return ""; }
    """
    mount.sh("mkdir t; echo row >> t/_append")
    mount.stop()
    usual = mount.environment
    mount.environment = usual | {"LD_PRELOAD": str(build_library(mount, "lmdb.so", source))}
    new_store = mount.run("bucketfs", "mount", mount.scratch / "new", mount.path, succeeds=False)
    for refusal in [new_store, *refusals(mount)]:
        assert "LMDB 1.0.0 is not supported" in refusal and "damage" not in refusal
    mount.environment = usual
    mount.start()
    assert (mount / "t/bucket-0").read_text() == "row\n"


def test_a_manifest_that_lmdb_1_wrote_is_named(mount):
    mount.stop()
    page = struct.pack("<QQHHIII", 0, 0, 0, 8, 0, 0xBEEFC0DE, 3).ljust(4096, b"\0")
    (mount.store / "manifest").write_bytes(page * 2)
    for refusal in refusals(mount):
        assert "written by LMDB 1.0" in refusal and "damage" not in refusal
    assert (mount.store / "manifest").read_bytes() == page * 2
