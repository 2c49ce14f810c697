package ebroker_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

// An if or a switch may declare what it tests, or set err and test that.
// Anything else that it does goes on a line of its own, where it is seen.
func TestNoConditionHidesAnAssignment(t *testing.T) {
	s := readSource(t)
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			hides := false
			switch node := node.(type) {
			case *ast.IfStmt:
				hides = hasEffect(node.Init) && !checksErr(node)
			case *ast.SwitchStmt:
				hides = hasEffect(node.Init)
			}
			if hides {
				t.Errorf("%s: put the statement before the condition on a line of its own", s.positions.Position(node.Pos()))
			}
		}
	}
}

func hasEffect(init ast.Stmt) bool {
	assignment, assigns := init.(*ast.AssignStmt)
	return init != nil && (!assigns || assignment.Tok != token.DEFINE)
}

func checksErr(s *ast.IfStmt) bool {
	assignment, assigns := s.Init.(*ast.AssignStmt)
	if !assigns || types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) != "err" {
		return false
	}
	condition := types.ExprString(s.Cond)
	return strings.HasPrefix(condition, "err ") && !strings.ContainsAny(condition, "&|")
}
