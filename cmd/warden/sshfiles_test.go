//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// newFilesWorld has the preset "box", which allows the folder app in the account's home.
func newFilesWorld(t *testing.T, approval, keys string) *sshWorld {
	keychaintest.Need(t, "scp", "sftp")
	w := newSSHWorld(t)
	w.sshPreset("box", approval, fmt.Sprintf("sftp_allowed_paths = ['%s/app/.*']\n%s", w.sshd.Home, keys))
	w.onServer("mkdir app; echo private >outside")
	return w
}

func (w *sshWorld) onServer(script string) string {
	w.Helper()
	cmd := w.command("sh", "-ec", script)
	cmd.Dir = w.sshd.Home
	out, err := cmd.CombinedOutput()
	must(w, err)
	return string(out)
}

func TestAGetThatIsCutCanBeReadOn(t *testing.T) {
	w := newFilesWorld(t, "auto", "max_response_bytes = 2000\n")
	w.onServer("seq 1000 >app/log")
	s := w.serve()
	start := s.tool("sftp_transfer", `{"preset":"box","direction":"get","remote":"`+w.sshd.Home+`/app/log"}`)
	w.onServer("rm app/log")
	expect(t, start, "\n2\n3\n", "!\n1000\n")
	readOn := regexp.MustCompile(`\{.*"offset":.*\}`).FindString(start)
	expect(t, s.tool("sftp_transfer", readOn), "\n999\n1000\n", "!\n2\n3\n")
}

func TestScpCopiesBothWays(t *testing.T) {
	w := newFilesWorld(t, "auto", "")
	expect(t, w.sh("", `mkdir -p tree/sub; head -c 5000000 /dev/urandom >tree/sub/big; : >tree/empty
		echo hi >tree/run; chmod 750 tree/run; touch -d 2020-01-02 tree/run
		for scp in $(type -ap scp); do
			rm -rf back; $scp -rp tree box:app/ && $scp -rp box:app/tree back && diff -r tree back
			stat -c '%a %y' back/run | cut -c1-14
			$scp tree/run box:app/tree/sub/big && $scp 'box:app/tree/s*/b*' short && cmp short tree/run
		done 2>&1 | uniq`), "^750 2020-01-02\n\nexit status 0$")
	expect(t, w.onServer("find app -name '.warden*'"), "^$")
}

func TestCopyingOneFileIsOneQuestion(t *testing.T) {
	w := newFilesWorld(t, "prompt", "")
	w.onServer("mkdir app/v1; ln -s v1 app/current")
	w.approveBy("cat >>questions")
	expect(t, w.sh("", "echo hi >f; scp -p f box:app/current/ && scp -p box:app/current/f g && cat g"), "^hi\n")
	questions := w.read("questions")
	expect(t, questions, `"put"`, `"get"`, "app/v1/f", "!current")
	if count := strings.Count(questions, `"method"`); count != 2 {
		t.Errorf("there were %d questions", count)
	}
}

func TestOneWindowCoversARecursiveCopyAndNoRemoval(t *testing.T) {
	w := newFilesWorld(t, "prompt", "window = 60\n")
	w.approveBy("cat >>questions")
	expect(t, w.sh("", `mkdir -p tree/a/b; echo 1 >tree/f; echo 2 >tree/a/b/g; chmod 700 tree/a
		scp -rp tree box:app/ && scp -r box:app/tree back && diff -r tree back &&
		echo 'rm app/tree/f' | sftp -b - box`), "exit status 0$")
	expect(t, w.read("questions"), `^.*"Make the folder .*\n.*"Read .*\n.*"Remove .*\n$`)
}

func TestALinkThatIsSwappedInDuringTheQuestionIsNotFollowed(t *testing.T) {
	w := newFilesWorld(t, "prompt", "")
	w.approveBy(fmt.Sprintf("cd %s/app; ln -sf $(cat target) f", w.sshd.Home))
	for target, want := range map[string]string{"../outside": "path_not_allowed", "other": "through a link"} {
		for _, script := range []string{"scp box:app/f got; cat got", "echo new >f; scp f box:app/f"} {
			w.onServer("cd app; rm -f f; echo old >f; echo private >other; echo " + target + " >target")
			expect(t, w.sh("", script), want, "!private")
			expect(t, w.onServer("cat outside app/other"), "^private\nprivate\n$")
		}
	}
}

func TestSftpStaysWithinTheAllowedPaths(t *testing.T) {
	w := newFilesWorld(t, "auto", "")
	w.onServer("mkdir app/linked; ln -s ../../outside app/linked/l; echo 12 >app/f")
	expect(t, w.sh("", `echo 12345 >f; printf 12 >part; printf '%s\n' 'mkdir app/d' 'put f app/d/f' \
		'rename app/d app/e' 'reget app/e/f part' 'chmod 600 app/e/f' 'ls -l app/e' 'ls' \
		'rm app/e/f' 'rmdir app/e' | sftp -b - box; cat part`),
		"-rw------- .* 6 ", "12345\n\nexit status 0$", "!outside", "!warden:")
	for command, want := range map[string]string{
		"get outside":             "path_not_allowed",
		"get app/linked/l":        "path_not_allowed",
		"put f app/linked/l":      "path_not_allowed",
		"rename app/f moved":      "path_not_allowed",
		"rename outside app/in":   "path_not_allowed",
		"rename app/linked app/x": "does not move",
		"ln -s /etc app/l":        "makes no links",
		"ln app/f app/l":          "makes no links",
		"chown 0 app/f":           "sets no owner",
		"chgrp 0 app/f":           "sets no owner",
		"chmod 4755 app/f":        "setuid",
		"reput f app/f":           "cannot resume",
	} {
		expect(t, w.sh("", "echo '"+command+"' | sftp -b - box 2>&1"), "warden: .*"+want, "exit status 1$")
	}
	expect(t, w.onServer("cat outside app/f; ls -A app"), "^private\n12\nf\nlinked\n$")
}

func TestADownloadIsScrubbedAtAnyOffset(t *testing.T) {
	w := newFilesWorld(t, "auto", "")
	const before = 2<<20 - 100 // The key lies across two blocks.
	w.script("app/f", strings.Repeat("\n", before)+w.deployKey.PEM)
	out := w.sh("", fmt.Sprintf(`scp box:app/f whole; wc -c <whole; truncate -s %d part
		echo 'reget app/f part' | sftp -b - box; tail -qc 400 whole part | tr -d '\0'`, before+200))
	expect(t, out, fmt.Sprint("^", before+len(w.deployKey.PEM)), `![A-Za-z0-9+/]{30}`, "!warden:")
}

func TestAnUploadThatIsCutOffChangesNothing(t *testing.T) {
	for _, cut := range []string{"kill", "lock"} {
		t.Run(cut, func(t *testing.T) {
			w := newFilesWorld(t, "auto", "")
			w.onServer("echo old >app/f")
			script := "truncate -s 8G f; scp f box:app/f 2>&1 & until [ -e stop ]; do sleep 0.05; done; kill $!; wait"
			if cut == "lock" {
				script = "truncate -s 8G f; scp f box:app/f 2>&1"
			}
			cmd := w.inProject("", script)
			var out strings.Builder
			cmd.Stdout = &out
			must(t, cmd.Start())
			keychaintest.Eventually(t, "the upload", func() bool { return w.onServer("find app -size +1M") != "" })
			if cut == "lock" {
				w.ok("lock")
			} else {
				must(t, os.WriteFile(filepath.Join(cmd.Dir, "stop"), nil, 0o600))
			}
			_ = cmd.Wait() // scp fails.
			if cut == "lock" {
				expect(t, out.String(), "warden: locked")
			}
			expect(t, w.onServer("ls -A app; cat app/f"), "^f\nold\n$")
		})
	}
}

func TestCtrlCInSftpLeavesTheOldFile(t *testing.T) {
	w := newFilesWorld(t, "auto", "")
	run := w.startLiveRun("")
	for _, sftp := range strings.Fields(run.do("type -ap sftp | xargs realpath | uniq")) {
		w.onServer("echo old >app/f")
		run.do("truncate -s 8G f; echo 'put f app/f' >batch; " + sftp + " -b batch box >out 2>&1 & true")
		keychaintest.Eventually(t, "the upload", func() bool { return w.onServer("find app -size +1M") != "" })
		expect(t, run.do("kill -INT $!; wait $!; cat out"), "warden: .*interrupted")
		expect(t, w.onServer("ls -A app; head -c 9 app/f"), "^f\nold\n$")

		// A round size is no sign of an interruption.
		run.do("truncate -s 1M f; " + sftp + " -b batch box")
		expect(t, w.onServer("wc -c <app/f"), "^1048576\n$")

		// An empty upload is what comes of Ctrl-C before the first write.
		expect(t, run.do(": >f; "+sftp+" -b batch box 2>&1"), "send it with scp")
		expect(t, run.do(filepath.Dir(sftp)+"/scp f box:app/f && "+sftp+" -b batch box 2>&1"), "!warden:")
		expect(t, w.onServer("wc -c <app/f"), "^0\n$")
	}
}

func TestScpOfAGibibyteRunsInFlatMemory(t *testing.T) {
	keychaintest.Stress(t)
	if underRaceDetector() {
		t.Skip("the race detector's own memory would hide the program's")
	}
	w := newFilesWorld(t, "auto", "")
	cmd := w.inProject("", `head -c 1G /dev/urandom >f; cksum <f >sum; TIMEFORMAT=%R
		time scp f box:app/f; rm f; time scp box:app/f f; cksum <f | cmp - sum && echo same; read`)
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	var times strings.Builder
	cmd.Stderr = &times
	must(t, cmd.Start())
	var verdict string
	_, err = fmt.Fscan(output, &verdict)
	must(t, err)
	kib := peakKiB(t, cmd.Process.Pid)
	must(t, input.Close())
	_ = cmd.Wait() // The script's last read fails.
	t.Logf("peak %d MiB; seconds up and down: %q", kib>>10, times.String())
	if verdict != "same" || kib > 150<<10 {
		t.Errorf("the copy is %q, and the peak was %d KiB", verdict, kib)
	}
}
