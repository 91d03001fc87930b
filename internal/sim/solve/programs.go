package solve

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
)

// evaluate works out an expression. Those of the questions are also valid Go,
// and mean the same while no value is negative.
func evaluate(expression string, variable func(string) int) int {
	tree, err := parser.ParseExpr(expression)
	if err != nil {
		panic(err)
	}
	var value func(ast.Expr) int
	value = func(e ast.Expr) int {
		switch e := e.(type) {
		case *ast.BasicLit:
			return ints(e.Value)[0]
		case *ast.Ident:
			return variable(e.Name)
		case *ast.ParenExpr:
			return value(e.X)
		case *ast.CallExpr:
			x := value(e.Args[0])
			if e.Fun.(*ast.Ident).Name == "MOD" {
				return x % value(e.Args[1])
			}
			return max(x, -x)
		case *ast.BinaryExpr:
			switch x, y := value(e.X), value(e.Y); e.Op {
			case token.ADD:
				return x + y
			case token.SUB:
				return x - y
			case token.MUL:
				return x * y
			case token.REM:
				return x % y
			}
		}
		panic("unknown expression")
	}
	return value(tree)
}

var cellName = pattern(`[A-Z]\d+`)

func spreadsheet(text string) result {
	lines, question := rows(text)
	cells := byName(lines, ": ")
	value := memo(func(name string, value func(string) int) int {
		return evaluate(strings.TrimPrefix(cells[name], "="), value)
	})
	return number(value(cellName().FindString(question)), len(lines)-2)
}

// python interprets assignments, if and else, one loop over a range, and print.
func python(text string) result {
	lines, _ := rows(text)
	variables := map[string]int{}
	value := func(expression string) int {
		return evaluate(expression, func(name string) int { return variables[name] })
	}
	var printed []int
	steps := len(lines) - 4 // less the two starting values, the print and the fence
	var run func(lines []string, inLoop bool)
	run = func(lines []string, inLoop bool) {
		taken := false
		for len(lines) > 0 {
			line := lines[0]
			var body []string
			for lines = lines[1:]; len(lines) > 0 && strings.HasPrefix(lines[0], "    "); lines = lines[1:] {
				body = append(body, lines[0][4:])
			}
			switch word, rest, _ := strings.Cut(strings.TrimSuffix(line, ":"), " "); {
			case word == "for" && !inLoop:
				steps = min(ints(rest)[0], 1000)
				for i := range steps {
					variables[strings.Fields(rest)[0]] = i
					run(body, true)
				}
			case word == "if":
				left, right, _ := strings.Cut(rest, "==")
				if taken = value(left) == value(right); taken {
					run(body, inLoop)
				}
			case word == "else" && !taken:
				run(body, inLoop)
			case strings.HasPrefix(line, "print("):
				printed = append(printed, value(line[len("print"):]))
			case strings.HasPrefix(rest, "= "):
				variables[word] = value(rest[2:])
			}
		}
	}
	run(lines, false)
	return number(printed[0], steps)
}
