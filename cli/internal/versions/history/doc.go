// Package history numbers the entries of upstream's history folder. Each entry, with its checkpoint, is a version.
//
//	STACK-STAMP.history.json     what was done, when, and with which configuration
//	STACK-STAMP.checkpoint.json  the state after it
//	STACK-versions.idx           the index: the number of each stamp, and the highest ever given
//
// The index has a name that upstream's CLI does not read, and yet renames and removes with the stack.
//
//  1. An entry that the index names has that number, whatever is deleted around it.
//  2. Other entries follow the highest number, in the order in which they arrived (order.go). Readers work that
//     out and write nothing. The next writer, prune, rename or copy puts it in the index first.
//  3. A new entry is stamped later than all others, since upstream takes the last name for the newest.
//  4. It also holds its own number, from which a lost index is made again.
//  5. A number is in the index, and the checkpoint is stored, before the entry is. A kill leaves no half version.
package history
