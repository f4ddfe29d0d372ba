// Gofmt writes untidy Go functions, then parses, walks and formats them.
// The work is the number of functions.
package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"

	"corpus/guest"
)

const functionsPerFile = 40

func pick(choices ...string) string {
	return choices[guest.Below(len(choices))]
}

func expression(depth int) string {
	if depth == 0 {
		return pick("a", "b", "len( items )", "items[ a ]", "42", "0x1f")
	}
	left, right := expression(depth-1), expression(guest.Below(depth))
	return fmt.Sprintf(pick("%s+%s", "(%s-%s)", "%s *%s", "max(%s,%s)"), left, right)
}

func statement(depth int) string {
	if depth == 0 {
		return fmt.Sprintf(pick("a=%s", "b+=%s // running total", "items=append(items,%s)"), expression(1))
	}
	form := pick(
		"if %s>b {\n%s\n}else{ b-- }",
		"for i:=range %s{a^=i\n%s\n}",
		"switch %s{\ncase 1,2:%s\ndefault: return b}",
	)
	return fmt.Sprintf(form, expression(1), statement(guest.Below(depth)))
}

func tidy(functions int) {
	var source, tidied bytes.Buffer
	source.WriteString("package sample\n")
	for i := range functions {
		fmt.Fprintf(&source, "// step%d is generated.\nfunc step%[1]d(a,b int,items []int)int{\n%s\nreturn %s}\n",
			i, statement(2), expression(2))
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "sample.go", source.Bytes(), parser.ParseComments)
	if err != nil {
		panic(err)
	}
	for node := range ast.Preorder(file) {
		if call, ok := node.(*ast.CallExpr); ok {
			guest.Add(uint64(files.Position(call.Lparen).Line))
		}
	}
	if err := format.Node(&tidied, files, file); err != nil {
		panic(err)
	}
	guest.AddBytes(tidied.Bytes())
}

func main() {
	guest.Main(func(work int) {
		for ; work > 0; work -= functionsPerFile {
			tidy(min(work, functionsPerFile))
		}
	})
}
