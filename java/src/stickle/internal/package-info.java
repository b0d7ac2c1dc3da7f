/** What the two public packages share. It is no part of the API, and may change in any release. */
package stickle.internal;
