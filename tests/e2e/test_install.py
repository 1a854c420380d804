"""`make install`, `make deb` and `make tarball`. test_project.py installs from a clone."""

import os
import re
import shutil
from pathlib import Path

import pytest

import users
from fake_cuda import stand_in
from harness import BUILD, GTRACE, ROOT, gtrace, own_mounts, require, run
from installed import GPU_STEPS, check_installation, make_here, tarball, version
from verbs import listed_in

# What is written to these in the namespace is gone with it.
SHIELD_THE_MACHINE = """
mkdir layers && mount -t tmpfs none layers
for top in /usr /var/lib/dpkg; do
    mkdir -p layers$top/upper layers$top/work
    mount -t overlay -o lowerdir=$top,upperdir=layers$top/upper,workdir=layers$top/work none $top
done
mount -t tmpfs none /run
"""
DPKG = "dpkg --no-triggers --log=/dev/null"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_stays_in_destdir_and_suits_every_user(tmp_path):
    stage, prefix = tmp_path / "it's staged", tmp_path / "the prefix"
    old_mask = os.umask(0o077)
    try:
        make_here("install", f"DESTDIR={stage}", f"PREFIX={prefix}")
    finally:
        os.umask(old_mask)
    top = stage / prefix.relative_to("/")
    assert not prefix.exists() and len(files_in(stage)) == len(files_in(top))
    assert {name for name in files_in(top) if not name.startswith("share/doc/")} == {
        "bin/gtrace",
        "lib/gtrace/libgtrace-inject.so",
        "share/bash-completion/completions/gtrace",
        "share/man/man1/gtrace.1",
        *(f"share/man/man1/gtrace-{verb}.1" for verb in listed_in(gtrace("--help").stdout)),
    }
    assert files_in(top / "share/doc/gtrace/docs") == files_in(ROOT / "docs")
    assert {path.stat().st_mode & 0o7777 for path in top.rglob("*")} == {0o644, 0o755}
    assert f"{top}/lib/" in run("sh", "-c", 'eval "$("$0" env)"; env', top / "bin/gtrace").stdout


def test_uninstall_takes_only_gtraces_files_even_of_another_version(tmp_path):
    prefix = tmp_path / "prefix"
    make_here("install", f"PREFIX={prefix}")
    shutil.copy(prefix / "share/man/man1/gtrace-why.1", prefix / "share/man/man1/gtrace-gone.1")
    others = {"bin/other", "share/man/man1/gtrace-plugin.1", "share/doc/other"}
    for name in others:
        (prefix / name).write_text("not ours")
    for _ in range(2):
        make_here("uninstall", f"PREFIX={prefix}")
        assert files_in(prefix) == others and not list(prefix.rglob("gtrace"))


def test_installing_again_does_not_rewrite_what_jobs_have_mapped(tmp_path):
    make_here("install", f"PREFIX={tmp_path}")
    with open("lib/gtrace/libgtrace-inject.so", "rb") as in_use:
        make_here("install", f"PREFIX={tmp_path}")
        assert os.fstat(in_use.fileno()).st_nlink == 0


@pytest.mark.parametrize(
    "prefix, complaint", [("~/.local", "not an absolute path"), ("/dev/null/x", "use sudo")]
)
def test_a_prefix_that_will_not_do_is_refused_with_a_remedy(prefix, complaint):
    line, _ = make_here("install", f"PREFIX={prefix}", status=2).stderr.splitlines()
    assert complaint in line and "$HOME/.local" in line


@pytest.fixture(scope="module")
def package(bpf):
    """Asking for `bpf` keeps its tests in one lane, so that it is made once."""
    require(shutil.which("dpkg-shlibdeps"), "a Debian package needs dpkg-dev")
    result = make_here("deb")
    assert result.stderr == ""
    return ROOT / result.stdout.split()[-1]


def test_the_package_depends_on_the_libraries_that_gtrace_links_to(package):
    def field(name):
        return run("dpkg-deb", "--field", package, name).stdout.strip()

    sonames = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", GTRACE).stdout)
    depends = [item.split()[0] for item in field("Depends").split(",")]
    shipped = [set(run("dpkg-query", "--listfiles", name).stdout.split()) for name in depends]
    supplied = [{Path(path).name for path in paths} & set(sonames) for paths in shipped]
    assert all(supplied) and set().union(*supplied) == set(sonames)
    assert field("Version") == version()

    contents = run("dpkg-deb", "--contents", package).stdout.splitlines()
    assert {line.split()[1] for line in contents} == {"root/root"}
    assert {"./usr/share/man/man1/gtrace-record.1.gz", "./usr/share/doc/gtrace/copyright"} <= {
        line.split()[-1] for line in contents
    }


def test_installed_from_the_package_with_no_checkout_it_records_and_goes_cleanly(package):
    require(os.geteuid() == 0, "dpkg needs root")
    shutil.copy(package, "package.deb")
    for path in stand_in.JOB, *stand_in.DIRECTORY.glob("lib*.so*"):
        shutil.copy(path, ".")
    script = f"""{SHIELD_THE_MACHINE}
        mount -t tmpfs none '{BUILD}'
        mount -t tmpfs none '{ROOT}'
        {DPKG} --install package.deb
        gtrace doctor >findings
        gtrace record ./job {GPU_STEPS}
        {DPKG} --remove gtrace
        find layers/usr/upper -name '*gtrace*' ! -type c >left"""
    environment = stand_in.environment(
        PATH="/usr/sbin:/usr/bin:/sbin:/bin", LD_LIBRARY_PATH=Path.cwd()
    )
    run(*own_mounts(script), env=environment)
    check_installation(Path("findings").read_text(), "/usr")
    assert Path("left").read_text() == ""


def unpack_for(user):
    run("tar", "--extract", "--file", tarball(), "--directory", user.root, "--same-permissions")
    return user.root / "gtrace"


def test_the_tarball_works_through_a_link_and_raises_itself_by_sudo(bpf, user):
    folder = unpack_for(user)
    user.gtrace.unlink()
    user.gtrace.symlink_to(folder / "bin/gtrace")
    user.set_sudoers(f"{users.NAME} ALL=NOPASSWD: {folder}/bin/gtrace record *")
    user.run("gtrace", "record", "--sudo", user.job, GPU_STEPS)
    check_installation(user.run("gtrace", "doctor", status=1).stdout, folder)
    assert Path("gtrace.sqlite").stat().st_uid == users.ID


def test_the_tarball_says_that_it_cannot_use_file_capabilities(bpf, user):
    launcher = unpack_for(user) / "bin/gtrace"
    assert user.run(launcher, "--version").stderr == ""
    run("setcap", "cap_bpf,cap_perfmon=ep", launcher)
    result = user.run(launcher, "doctor", status=1)
    assert "have no effect; use 'record --sudo'" in result.stderr


def test_the_tarball_has_the_licence_of_each_library():
    run("tar", "--extract", "--file", tarball())
    notices = Path("gtrace/share/doc/gtrace/third-party")
    packages = dict(re.findall(r"^(\S+) +(\S+) +\S+=", (notices / "README").read_text(), re.M))
    libraries = [path.name for path in Path("gtrace/libexec").glob("lib*")]
    assert "libc.so.6" in libraries
    for name in *libraries, "libiberty.a":
        assert (notices / f"{packages[name]}.copyright").stat().st_size


def test_the_launcher_copied_alone_says_what_to_do():
    run("tar", "--extract", "--file", tarball(), "--strip-components=2", "gtrace/bin/gtrace")
    assert "copy its whole folder" in run("./gtrace", "--version", status=125).stderr
