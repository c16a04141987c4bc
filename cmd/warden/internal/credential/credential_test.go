package credential

import (
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// random is made up, as are all the tokens here.
const random = "q7Zr2LxV9bKd4TnW8sYh3MfC6pJg1AeU"

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq(`GITHUB_TOKEN github-token githubToken PGPASSWORD MYSQL_PWD DB_PASS
		AWS_SECRET_ACCESS_KEY OPENAI_API_KEY_2 API_KEY_PROD X-Api-Key Authorization Proxy-Authorization Cookie
		--api-key --token _authToken _auth _password npmAuthToken //registry.example/:_authToken SECRET_KEY_BASE
		VAULT_SECRET_ID STRIPE_KEY apikey GH_PAT client_secret JWT_SIGNING_KEY VITE_CLIENT_SECRET TOKEN2
		PRIVATE-TOKEN USER_PASSWORD ID_TOKEN DB_PASS_PROD PUB_TOKEN GITHUB_PUBLIC_REPO_TOKEN npmAuthIdent`) {
		if !IsName(name) {
			t.Errorf("%s is not taken for a credential's name", name)
		}
	}
	for name := range strings.FieldsSeq(`PATH PWD OLDPWD GIT_AUTHOR_NAME SSH_AUTH_SOCK XAUTHORITY SSH_ASKPASS
		TOKENIZERS_PARALLELISM KEYTIMEOUT TOKEN_URL PASSWORD_STORE_DIR DB_PASSWORD_FILE JWT_EXPIRES_IN AUTH_PROVIDER
		NEXT_PUBLIC_API_KEY STRIPE_PUBLISHABLE_KEY SORT_KEY GIT_CONFIG_KEY_0 user.signingkey credential.helper
		bearer_token_env_var KMS_KEY_ID MONKEY BYPASS COMPASS keyboard Content-Type PASS_RATE`) {
		if IsName(name) {
			t.Errorf("%s is taken for a credential's name", name)
		}
	}
}

// Each case is NAME=VALUE, with the secrets between « and ».
var cases = []string{
	"GITHUB_TOKEN=«abc»", "DB_PASSWORD=«1234»", "DB_PASSWORD=«/usr/bin»", "PASSPHRASE= «two words» ",
	"DB_PASSWORD=«$ecret»", "DB_PASSWORD=«${OTHER:-hunter2}»", "AWS_SECRET_ACCESS_KEY=«/" + random + "»",
	"HEROKU_API_KEY=«123e4567-e89b-12d3-a456-426614174000»", "Authorization=Bearer «abc»",
	"X=«" + random + "»", "X=«" + random + "+/8=»", "X=«" + random + "==»", "X=«d41d8cd98f00b204e9800998ecf8427e»",
	"X=«" + random + "»,«" + random + "»", "BUILD_ID=«ghp_" + random + "»", "NEXT_PUBLIC_KEY=«sk_live_" + random + "»",
	"AWS_ACCESS_KEY_ID=«AKIAQ7ZR2LXV9BKD4TNW»", "X=«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln»",
	"X=«-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----»\n", "X=«-----BEGIN PRIVATE KEY-----\nab»",
	"DATABASE_URL=postgres://app:«hunter2»@db:5432/app?sslmode=require", "U=redis://:«pw»@cache",
	"U=postgres://app:«p@s/s#1'»@db/app", "U=smtp://me@example.com:«pw»@mail:587",
	"U=amqp://a:«one»@h1,amqp://b:«two»@h2", "U=https://«" + random + "»@git.example/repo.git",
	"U=https://api.example/v1?page=2&api_key=«abc»&x=1", "U=https://hooks.example/services/T01/B02/«" + random + "»",
	"U=https://hooks.example/services/T01/B02/«abcdefghijklmnopqrstuvwx»",
	"U=jdbc:sqlserver://db:1433;user=sa;password=«pw»;encrypt=true", "U=jdbc:postgresql://db/app?password=«pw»",
	"C=Server=db;User Id=sa;Password=«p,w»;", "C=host=db password=«pw» user=app", "C=app:«pw»@tcp(db:3306)/app",
	"C=AccountName=a;AccountKey=«" + random + "==»;", "http_proxy=me:«pw»@proxy:3128",
	"JAVA_OPTS=-Xmx1g -Ddb.password=«pw» -ea", "ARGS=--verbose --token «abc» --port 80",
	`J={"user": "me", "auth": {"password": "«a \"b»"}}`, `J={\"password\":\"«pw»\"}`,
	"H=Authorization: Bearer «abc»", "H=Authorization:«abc»", "OTEL_HEADERS=x-team-key=«abc»",
	`=curl -H "X-Api-Key: «abc»" https://api.example`, "= the old one was «ghp_" + random + "».",
	"= export OLD_TOKEN='«a b»' # gone", "=Bearer «abc123»",

	"PATH=/nix/store/9b4x1kd7q2zr8lxv3tnw5syh6mfc0pjg-go/bin:/usr/bin", "PWD=/home/me/src", "TMPDIR=/tmp/" + random,
	"GIT_AUTHOR_NAME=Ada", "SSH_AUTH_SOCK=/tmp/ssh-XXXXq7Zr2L/agent.1", "TOKENIZERS_PARALLELISM=false",
	"MAX_TOKENS=4096", "GITHUB_SHA=da39a3ee5e6b4b0d3255bfef95601890afd80709", "CLIENT_ID=" + random,
	"NEXT_PUBLIC_ANON_KEY=eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln", "VITE_MAPS_KEY=AIza" + random,
	"NEXT_PUBLIC_DSN=https://" + random + "@errors.example/1", "TENANT=123e4567-e89b-12d3-a456-426614174000",
	"GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json", "TLS_KEY=certs/dev.key", "USE_AUTH=true", "API_KEY=",
	"API_KEY=${OTHER}", "API_KEY=$OTHER", "API_KEY=$(pass show api)", "Authorization=Bearer ${env:TOKEN}",
	"API_KEY=your-key-here", "API_KEY=<your key>", "API_KEY=sk-...", "X=ghp_xxxxxxxxxxxxxxxxxxxxxxxx",
	"API_KEY=warden-placeholder", "U=postgres://app:${DB_PASSWORD}@db/app", "U=http://localhost:3000/@me/x",
	"U=https://registry.example/@scope/pkg", "U=ssh://git@git.example/me/repo", "U=git@git.example:me/repo.git",
	"U=https://git.example/r/commit/da39a3ee5e6b4b0d3255bfef95601890afd80709", "U=http://[::1]:80/a@b",
	"LS_COLORS=rs=0:di=01;34:ln=01;36:*.tar=01;31", "HOST=x86_64-conda-linux-gnu", "LANG=en_US.UTF-8",
	"POLICY=AmazonEC2ContainerRegistryReadOnly", "MODEL=claude-3-5-sonnet-20241022", "X=npm_config_user_agent_string",
	"X=npm:pkg@1.2.3", "X=@modelcontextprotocol/server-filesystem", "= Token: get one from the dashboard",
	"= Basic settings", "X=-----BEGIN CERTIFICATE-----",
}

func TestFindsJustTheSecret(t *testing.T) {
	for _, c := range cases {
		name, want, _ := strings.Cut(c, "=")
		value := strings.NewReplacer("«", "", "»", "").Replace(want)
		var got strings.Builder
		at := 0
		for _, span := range Find(name, value) {
			got.WriteString(value[at:span.Start] + "«" + span.In(value) + "»")
			at = span.End
		}
		got.WriteString(value[at:])
		if got.String() != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got.String(), want)
		}
	}
}

func TestFindsNearlyAllRandomStringsWithoutAName(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{alphanumeric, alphanumeric + "+/", digits + lowerLetters, digits + "abcdef"} {
		missed := 0
		for range 1000 {
			value := make([]byte, 40)
			for i := range value {
				value[i] = alphabet[source.IntN(len(alphabet))]
			}
			if !Holds("", string(value)) {
				missed++
			}
		}
		if missed > 30 {
			t.Errorf("missed %d in 1000 of %s", missed, alphabet)
		}
	}
}

func TestSpansLieInOrderWithinAnyText(t *testing.T) {
	pieces := append(strings.Split(`= : :// @ / ? & ; , " ' \ \" { - -- . # é $ token Bearer a 1`, " "),
		" ", "\n", random, "-----BEGIN PRIVATE KEY-----")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		end := -1
		for _, span := range Find("", text) {
			if span.Start <= end || span.End <= span.Start || span.End > len(text) {
				t.Fatalf("%v in %q", span, text)
			}
			end = span.End
		}
	})
}
