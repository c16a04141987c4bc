//go:build linux

package git

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// begin starts a run, and returns what ends it.
func (s *scratch) begin() (history *History, end func()) {
	s.Helper()
	finder := s.finder()
	repositories := func() []string {
		_, err := finder.Find()
		s.must(err)
		return finder.Repositories()
	}
	history = NewHistory(s.project)
	s.must(history.Begin([]string{s.project.Root}, repositories()))
	return history, func() { s.must(history.End(repositories())) }
}

func (s *scratch) duringRun(script string) {
	s.Helper()
	_, end := s.begin()
	s.sh(script)
	end()
}

// trusts checks which of the contents, of the file f, are trusted.
func (s *scratch) trusts(contents, want string) {
	s.Helper()
	var got []string
	for content := range strings.FieldsSeq(contents) {
		if NewHistory(s.project).Trusts(s.path("d/f"), text(content+"\n")) {
			got = append(got, content)
		}
	}
	if strings.Join(got, " ") != want {
		s.Errorf("trusted are %q, want %q", got, want)
	}
}

func TestOnlyTheUsersCommitsAreTrusted(t *testing.T) {
	for _, format := range []string{"--quiet", "--object-format=sha256", "--ref-format=reftable"} {
		t.Run(format, func(t *testing.T) {
			if exec.Command("git", "init", format, t.TempDir()).Run() != nil {
				t.Skip("this git is too old")
			}
			s := newScratch(t, "repo . "+format+`; put d/f old; git switch -qc side; put d/f tagged; git tag -am t t
				git switch -q main; git branch -qD side; put d/f new; put d/other elsewhere`)
			const all = "old tagged new elsewhere run staged later"
			s.trusts(all, "old tagged new")
			_, end := s.begin()
			s.sh("put d/f run; echo staged >d/f; git add d/f")
			s.trusts(all, "old tagged new")
			end()
			s.sh("git reset -q --hard; put d/other 'on top'; put d/f later; git gc -q")
			s.trusts(all, "old tagged new later")
			if data, _ := NewHistory(s.project).Committed(s.path("d/f")); string(data) != "later\n" {
				t.Errorf("committed is %q", data)
			}
		})
	}
}

func TestARunCannotLaunderItsCommit(t *testing.T) {
	const loose = `loose() { echo .git/objects/$(git rev-parse $1 | sed 's|..|&/|'); }; `
	for name, c := range map[string]struct{ inside, host, again string }{
		"by a second run":      {again: "git branch -m renamed; git gc -q"},
		"by a replace ref":     {inside: "git replace HEAD~ HEAD; git reset -q --hard HEAD~"},
		"by a graft":           {inside: "echo $(git rev-parse @~ @) >.git/info/grafts; git reset -q --hard @~"},
		"by a forged object":   {inside: "cp -f $(loose HEAD) $(loose HEAD~)"},
		"by a reverted commit": {inside: "put d/f mine", host: "put other x"},
		"by an amended commit": {host: "git commit -q --amend -m better"},
		"by a hidden ref": {
			inside: "git rev-parse HEAD >ref; ln -s $PWD/ref .git/refs/heads/x; git reset -q --hard HEAD~",
			host:   "cp --remove-destination ref .git/refs/heads/x",
		},
		"by damaging it":  {host: "put other x; put other y", again: "rm -f $(loose HEAD~2)"},
		"by its tree":     {host: "put other x", again: "rm -f $(loose HEAD~^{tree})"},
		"by a repository": {inside: "cd d; repo .; put f run"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, "repo .; put d/f mine")
			s.duringRun(loose + "put d/f run; " + c.inside)
			s.sh(c.host)
			s.duringRun(loose + c.again)
			s.trusts("run", "")
		})
	}
}

func TestAKilledOrRunningRunTaintsWhatIsNew(t *testing.T) {
	s := newScratch(t, "repo .; put d/f mine")
	killed, _ := s.begin()
	s.sh("put d/f first")
	s.duringRun("put d/f second")
	s.sh("put d/f third") // the first run still lives
	s.must(killed.marks[0].lock.Close())
	s.duringRun("")
	s.sh("put d/f later")
	s.trusts("mine first second third later", "mine later")
}

func TestWorktreesShareOneLedger(t *testing.T) {
	s := newScratch(t, "repo .; put d/f mine; git worktree add -q ../linked")
	s.duringRun("put d/f run")
	s.project.Root += "/../linked"
	s.project.State += "-linked"
	s.trusts("mine run", "mine")
}

func TestPackedHistoryIsRead(t *testing.T) {
	s := newScratch(t, `repo .; mkdir d
		for i in $(seq 12); do seq $((i * 2000)) >d/f; git add d; git commit -qm $i; done`)
	for _, useOffsets := range []bool{true, false} {
		s.sh(fmt.Sprintf("git -c repack.useDeltaBaseOffset=%v repack -qadf; git pack-refs --all", useOffsets))
		for _, lines := range []string{"2000", "14000", "24000"} {
			if !NewHistory(s.project).Trusts(s.path("d/f"), text(s.sh("seq "+lines))) {
				t.Errorf("%s lines are not trusted", lines)
			}
		}
	}
	s.sh("git clone -q --shared . borrower")
	if _, ok := NewHistory(s.project).Committed(s.path("borrower/d/f")); !ok {
		t.Error("borrowed objects are not read")
	}
}

func TestCommittedIgnoresWhatARunStagesOrCommits(t *testing.T) {
	s := newScratch(t, "repo .; put tracked mine; echo secret >.env; git add .env")
	check := func() {
		t.Helper()
		history := NewHistory(s.project)
		tracked, _ := history.Committed(s.path("tracked"))
		if _, ok := history.Committed(s.path(".env")); ok || string(tracked) != "mine\n" {
			t.Errorf("got %q, and .env is committed: %v", tracked, ok)
		}
	}
	check()
	s.duringRun("put tracked run")
	check()
}

func TestACheckoutLosesNothing(t *testing.T) {
	s := newScratch(t, "repo .; git branch without; put f one; put f two")
	history, end := s.begin()
	defer end()
	check := func(host, edited guard.Version, want bool) {
		t.Helper()
		if history.IsCheckout(guard.Change{Path: s.path("f"), Host: host, Edited: edited}) != want {
			t.Errorf("from %q to %q: want %v", host.Data, edited.Data, want)
		}
	}
	check(text("two\n"), text("one\n"), true)
	check(text("two\r\n"), text("one\r\n"), true)
	check(text("uncommitted\n"), text("one\n"), false)
	check(text("two\n"), guard.Version{Exists: true, Mode: 0o755, Data: []byte("one\n")}, false)
	check(text("two\n"), guard.Version{}, false)
	s.sh("git rm -q f; git commit -qm removed")
	check(text("two\n"), guard.Version{}, false)
	s.sh("git switch -q without")
	check(text("two\n"), guard.Version{}, true)
	check(text("untracked\n"), guard.Version{}, false)
}
