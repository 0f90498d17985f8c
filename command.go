package hookwall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyhookwall/caddy-hookwall/internal/block"
	"github.com/caddyhookwall/caddy-hookwall/internal/cli"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// commandHost lets the command line read schemes and stores just as a Caddyfile does.
var commandHost = cli.Host{SchemeNames: schemeNames, LoadScheme: loadSchemeFromLines, StoreOf: storeOf}

// settingFlag takes the place of a file's name in errors.
const settingFlag = "--set"

// On a command line, name=value is as natural as the Caddyfile's form.
var assignment = regexp.MustCompile(`(?m)^\s*([\w-]+)=`)

func loadSchemeFromLines(name string, lines []string) (schemes.Scheme, error) {
	module, err := findScheme(option.Fold(name))
	if err != nil {
		return nil, err
	}
	scheme, err := loadWithSettings(module, lines)
	if err != nil && len(lines) == 0 {
		err = fmt.Errorf("%w; give a setting as %s '<name> <value>'", err, settingFlag)
	}
	return scheme, err
}

func loadWithSettings(module caddy.ModuleInfo, lines []string) (schemes.Scheme, error) {
	tokens, err := caddyfile.Tokenize([]byte(assignment.ReplaceAllString(strings.Join(lines, "\n"), "$1 ")+"\n"), settingFlag)
	if err != nil {
		return nil, err
	}
	at := caddyfile.Token{File: settingFlag, Text: module.ID.Name()}
	raw, err := parseSchemeBlock(block.AtFirstLine(block.Around(at, tokens)), block.Block{}, module, at)
	if err != nil {
		// Line 0 stands for the settings as a whole.
		return nil, errors.New(strings.TrimSuffix(err.Error(), ", at "+settingFlag+":0"))
	}
	// Never cancelled: the scheme is in use until the command ends.
	ctx, _ := caddy.NewContext(caddy.Context{Context: context.Background()})
	_, scheme, err := loadScheme(ctx, raw)
	return scheme, err
}

func storeOf(config []byte) (c cli.StoreConfig, err error) {
	var whole struct{ Apps struct{ Hookwall App } }
	if err := json.Unmarshal(config, &whole); err != nil {
		return c, errors.New("it is not Caddy's JSON: for a Caddyfile with another name, add --adapter caddyfile")
	}
	app := &whole.Apps.Hookwall
	if c.Place, err = app.storePlace(); err != nil {
		return c, err
	}
	limits, err := app.History.Limits(c.HistorySize())
	if err == nil {
		c.HistoryLimit = limits.Size
		c.EncryptionKeys, err = app.encryptionKeys()
	}
	return c, err
}
