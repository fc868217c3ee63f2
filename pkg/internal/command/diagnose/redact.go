package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

const (
	removed = "[removed]"
	// secretWords matches the end of a name whose value is a secret.
	secretWords = `(?:pass(?:word|wd|phrase)?|secret|token|credentials?|` +
		`(?:api|access|private|secret|client|encryption)[-_]?key|headers?)(?:[-_]?(?:data|key|value))?`
	// shortestLearned keeps values such as "true" from being removed from every log.
	shortestLearned = 6
)

// redactor removes secrets from text and JSON: whatever matches a known pattern, and the values that it has learned.
// Its zero value is ready to use.
type redactor struct {
	patterns                           []pattern
	encoded, secretName, harmlessValue *regexp.Regexp
	harmlessFlag, flagName, login      *regexp.Regexp
	learned                            []string
}

// pattern matches a secret. The match is replaced with its first group, the mark [removed], and after.
type pattern struct {
	*regexp.Regexp
	after string
}

// compile compiles the regular expressions on first use.
func (r *redactor) compile() {
	if r.patterns != nil {
		return
	}
	for _, p := range [][2]string{
		{`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)-----END [A-Z ]*PRIVATE KEY-----`},
		// A log may begin or end inside a key. Its full lines are removed as base64; this matches its short last line.
		{`()[A-Za-z0-9+/=]*(?:\\n|\n[^\n]*)-----END [A-Z ]*PRIVATE KEY-----`},
		{`()AGE-(?:SECRET-KEY|PLUGIN)-[A-Z0-9-]+`},
		{`()eyJ[\w-]{4,}\.[\w-]{4,}\.[\w-]*`},
		{`([a-z0-9]{6}\.)[a-z0-9]{16}\b`}, // a bootstrap token, whose ID is public
		{`(://)[^\s/"]*@`, "@"},
		{`(://[^\s?"]+\?)[^\s"]*(?i:sig|key|token|secret|pass|credential|auth)[^\s"]*`},
		{`((?i:bearer|authorization\W{1,4}basic) +)[\w.~+/=-]{8,}`},
		{`((?i:` + secretWords + `)\\?"?(?:=|: ?)|--[\w-]*(?i:key|` + secretWords + `)[= ])` +
			`(?:\\"[^"\n]*"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"]+)`},
		// A kubelet logs the whole spec of a container that does not start, and what probes and hooks run and print.
		{`(&Container\{|\b(?:output|execCommand|cmd)=)<\n(?s:.*?)\n[^\n]* >`},
		{`(&Container\{|\b(?:output|execCommand|cmd)=)[^\n]*`},
	} {
		r.patterns = append(r.patterns, pattern{regexp.MustCompile(p[0]), p[1]})
	}
	r.encoded = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)
	r.secretName = regexp.MustCompile(`(?i)(?:[-_]key|` + secretWords + `)$`)
	r.login = regexp.MustCompile(`[^\s:/@"]+:([^\s/"]+)@`)
	r.flagName = regexp.MustCompile(`^(?:--[a-z][a-z0-9-]*|-[a-z]|--)$`)
	r.harmlessValue = regexp.MustCompile(`^(?:true|false|\d{1,5}(?:ms|s|m|h|Mi|Gi)?)$`)
	r.harmlessFlag = regexp.MustCompile(`(?:file|dir|path|config|address|cidr|range|urls|servers|plugins|mode|gates|controllers|-ip)$`)
}

// learnSecret makes redactText remove value from all later text.
func (r *redactor) learnSecret(value string) {
	if len(value) >= shortestLearned && !slices.Contains(r.learned, value) {
		r.learned = append(r.learned, value)
		// Longest first, since one secret may contain another.
		slices.SortFunc(r.learned, func(a, b string) int { return len(b) - len(a) })
	}
}

// redactText replaces each secret in text with [removed].
func (r *redactor) redactText(text string) string {
	r.compile()
	for _, value := range r.learned {
		text = strings.ReplaceAll(text, value, removed)
	}
	for _, p := range r.patterns {
		text = p.ReplaceAllString(text, "${1}"+removed+p.after)
	}
	// Remove what looks like base64. Digests and paths have no capitals, and identifiers seldom have a digit, so those stay.
	return r.encoded.ReplaceAllStringFunc(text, func(run string) string {
		mixedCase := strings.ToLower(run) != run && strings.ToUpper(run) != run
		if mixedCase && (strings.ContainsAny(run, "0123456789+") || strings.HasSuffix(run, "=")) {
			return removed
		}
		return run
	})
}

// learnSetting reports whether a setting's name marks it as a secret. It learns that value, and any password in a URL.
func (r *redactor) learnSetting(name, value string) (secret bool) {
	r.compile()
	if login := r.login.FindStringSubmatch(value); login != nil && !strings.Contains(value, "@sha256:") {
		r.learnSecret(login[1])
	}
	secret = r.secretName.MatchString(name) && !strings.HasPrefix(value, nodestate.KubernetesDir+"/")
	if secret {
		r.learnSecret(value)
	}
	return secret
}
